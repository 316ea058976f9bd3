#pragma once

#include <string>
#include <string_view>

#include "model/result.hpp"

namespace infermeter {

struct ExtraFormats;

/// Reads a result of ours or of another tool, whichever `bytes` are. The rows of another tool name
/// it in `details["source"]`. `path` names the file in messages.
[[nodiscard]] Result import_result(std::string_view bytes, const std::string& path,
                                   const ExtraFormats& extra);

/// Reads a result of ours. Any other file is refused with what it is, and what to do with it.
[[nodiscard]] Result read_own_result(const std::string& path, const ExtraFormats& extra);

}  // namespace infermeter
