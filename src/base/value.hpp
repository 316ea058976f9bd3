#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

#include <fmt/core.h>

namespace infermeter {

using Value = std::variant<bool, std::int64_t, double, std::string>;
/// These hold a case's parameters, or facts that a runtime reports.
using Params = std::map<std::string, Value>;
/// These hold a contender's keys, with their values as typed.
using Settings = std::map<std::string, std::string>;

[[nodiscard]] inline std::string setting(const Settings& settings, const std::string& key,
                                         const std::string& fallback = {}) {
  const auto found = settings.find(key);
  return found == settings.end() ? fallback : found->second;
}

[[nodiscard]] inline std::string value_text(const Value& value) {
  return std::visit([](const auto& item) { return fmt::format("{}", item); }, value);
}

/// Returns a parameter as text, which is empty if there is none of that name.
[[nodiscard]] inline std::string param(const Params& params, const std::string& name) {
  const auto found = params.find(name);
  return found == params.end() ? "" : value_text(found->second);
}

}  // namespace infermeter
