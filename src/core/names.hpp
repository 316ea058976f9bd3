#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "core/error.hpp"
#include "core/plan.hpp"
#include "core/result.hpp"
#include "core/text.hpp"

// How enumerations are spelled in files and on the command line, in the order of their values.
namespace infermeter {

constexpr auto spellings(Timing /*tag*/) {
  return std::array{"compute", "end-to-end", "pipelined"};
}
constexpr auto spellings(Statistic /*tag*/) { return std::array{"median", "mean"}; }
constexpr auto spellings(Status /*tag*/) { return std::array{"ok", "failed", "interrupted"}; }
constexpr auto spellings(Verdict /*tag*/) {
  return std::array{"faster", "slower", "same", "inconclusive"};
}
constexpr auto spellings(Outcome /*tag*/) { return std::array{"pass", "fail", "undecided"}; }
constexpr auto spellings(Cause /*tag*/) {
  return std::array{"input", "runtime", "memory", "timeout", "crash"};
}

template <class Enum>
concept Spelled = requires(Enum value) { spellings(value); };

template <Spelled Enum>
[[nodiscard]] std::string_view name_of(Enum value) {
  return spellings(value).at(static_cast<std::size_t>(value));
}

template <Spelled Enum>
[[nodiscard]] Enum parse_name(std::string_view text, std::string_view what) {
  std::vector<std::string> names;
  for (const char* name : spellings(Enum{})) {
    if (lower(text) == name) return static_cast<Enum>(names.size());
    names.emplace_back(name);
  }
  reject("{}: unknown value '{}'; {}", what, text, suggest(text, names));
}

}  // namespace infermeter
