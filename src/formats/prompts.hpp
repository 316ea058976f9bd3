#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/conversations.hpp"
#include "plan/load_plan.hpp"
#include "plan/plan.hpp"

namespace infermeter {

struct Prompts {
  std::vector<std::string> texts;
  std::string encoding;
  /// These sentences tell the user what was guessed or left out.
  std::vector<std::string> notes;
  /// A file whose rows hold more than a prompt has these in place of `texts`, and a digest.
  std::vector<PromptRow> rows;
  std::string digest;
  bool is_plain = true;  ///< Its rows are no conversations, though they may have fields or images.
};

/// Reads one prompt a line, JSON Lines, a JSON array or a table, packed with gzip or not. Blank
/// prompts are dropped and the rest are stripped. JSON may hold conversations instead.
[[nodiscard]] Prompts parse_prompts(std::string_view bytes, const PromptSource& source);
/// The file may be a pipe.
[[nodiscard]] Prompts read_prompts(const PromptSource& source);

struct Example {
  std::string name;                 ///< This is its place, such as "reviews.txt line 12".
  std::vector<std::string> values;  ///< Each column that was asked for has one.
  std::string truth;
};

struct Examples {
  std::vector<Example> rows;
  std::vector<std::string> notes;
};

/// Reads the text of `--data`, in the same forms as prompts. A row that has text in its first
/// column must have some in the others.
[[nodiscard]] Examples parse_examples(std::string_view bytes, const DataRequest& request);
[[nodiscard]] Examples read_examples(const DataRequest& request);

}  // namespace infermeter
