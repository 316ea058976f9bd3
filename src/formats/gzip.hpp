#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace infermeter {

[[nodiscard]] bool is_gzip(std::string_view bytes);

/// Unpacks every member of a gzip file. Refuses one that is damaged or grows beyond `limit` bytes.
[[nodiscard]] std::string unpack_gzip(std::string_view bytes, std::size_t limit,
                                      const std::string& path);

}  // namespace infermeter
