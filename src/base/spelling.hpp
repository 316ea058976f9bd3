#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

// Enumerations are words in files and on the command line. Beside each, a function `spellings`
// lists its words in the order of its values.
namespace infermeter {

/// The test for an enumeration keeps out JSON values, which convert to any type.
template <class Enum>
concept Spelled = std::is_enum_v<Enum> && requires(Enum value) { spellings(value); };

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
  reject_choice(what, text, names);
}

/// A value of an enumeration that later releases may add to. A word that this release does not know
/// equals no value, and is shown and saved again as it was read.
template <Spelled Enum>
class OpenEnum {
 public:
  OpenEnum(Enum value = {}) : value_(value) {}

  [[nodiscard]] static OpenEnum from_word(std::string_view word) {
    OpenEnum read;
    std::size_t index = 0;
    for (const char* name : spellings(Enum{})) {
      if (word == name) return static_cast<Enum>(index);
      ++index;
    }
    read.value_ = static_cast<Enum>(index);
    read.unknown_ = word;
    return read;
  }

  [[nodiscard]] std::string word() const {
    const bool known = static_cast<std::size_t>(value_) < spellings(value_).size();
    return known ? std::string(name_of(value_)) : unknown_;
  }
  friend auto operator<=>(const OpenEnum&, const OpenEnum&) = default;

 private:
  Enum value_;
  std::string unknown_;
};

}  // namespace infermeter
