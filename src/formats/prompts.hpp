#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/load_plan.hpp"

namespace infermeter {

struct Prompts {
  std::vector<std::string> texts;
  std::string encoding;
  /// These sentences tell the user what was guessed or left out.
  std::vector<std::string> notes;
};

/// Reads one prompt a line, JSON Lines, a JSON array or a table, packed with gzip or not. Blank
/// prompts are dropped and the rest are stripped.
[[nodiscard]] Prompts parse_prompts(std::string_view bytes, const PromptSource& source);
/// The file may be a pipe.
[[nodiscard]] Prompts read_prompts(const PromptSource& source);

}  // namespace infermeter
