#pragma once

#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace infermeter::fuzz {

/// Defining one at namespace scope adds it to the fuzzer. `run` may refuse its input with `Error`;
/// any other exception is a fault.
struct Target {
  Target(std::string_view target_name, std::vector<std::string> first_inputs,
         void (*function)(std::string_view));

  std::string_view name;
  std::vector<std::string> seeds;
  void (*run)(std::string_view);
};

/// Ends the program, so that the input is saved, unless a property holds.
void require(bool holds, std::source_location where = std::source_location::current());

/// Whether `action` accepted its input.
template <class Action>
bool accepts(Action action) {
  try {
    std::ignore = action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// `text` in pieces, whose lengths follow from the text itself.
[[nodiscard]] std::vector<std::string_view> pieces_of(std::string_view text);
/// The path of a file in memory that now holds `bytes`.
[[nodiscard]] std::string as_file(std::string_view bytes);

}  // namespace infermeter::fuzz
