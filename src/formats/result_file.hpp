#pragma once

#include <string>
#include <string_view>

#include "base/secrets.hpp"
#include "model/result.hpp"

namespace infermeter {

inline constexpr int result_version = 1;

[[nodiscard]] std::string format_result(const Result& result);
/// `path` names the file in error messages.
[[nodiscard]] Result parse_result(std::string_view text, const std::string& path);
/// Refuses a file that is missing, foreign, cut short, newer or at odds with itself.
[[nodiscard]] Result read_result(const std::string& path);

/// Masks the secrets in `result` wherever text of the user or a runtime can appear.
[[nodiscard]] Result scrubbed(Result result, const Secrets& secrets);

}  // namespace infermeter
