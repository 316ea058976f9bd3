#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

/// The cells of one column, below its heading. The delimiter is whichever of comma, semicolon, tab
/// and bar makes the heading a cell; rows above the heading are passed over.
[[nodiscard]] std::vector<std::string> read_csv_column(std::string_view text,
                                                       const std::string& heading,
                                                       const std::string& path);

}  // namespace infermeter
