#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/result.hpp"

namespace infermeter {

/// A rule says this about one row.
struct RowVerdict {
  bool agrees = false;
  double distance = 0;  ///< The rows with the largest are listed as the worst.
  std::string reason;   ///< It says how the answers differ, if they do.
  /// It is false if any answer as empty would have agreed, as when neither side detects anything.
  bool proves = true;
  std::optional<WorstElement> element;  ///< The reason speaks of this element, if of any.
};

/// A rule is given both sides' outputs for a batch of one row.
struct RowOutputs {
  std::span<const Tensor> baseline;
  std::span<const Tensor> contender;
  double tolerance = 0;
  bool tolerance_is_typed = false;
  double min_agreement = 1;  ///< A row with many labels needs this share of them to agree.
  /// All the baseline's scores in all rows lie from 0 to 1, so a lone one is not a logit.
  bool probabilities = false;
};

/// A rule throws `Error` if it does not fit the baseline's outputs.
struct AgreementRule {
  const char* name;
  RowVerdict (*judge)(const RowOutputs& row);
  bool reads_classes = false;  ///< If so, true labels give an accuracy.
};

inline constexpr std::string_view close_rule = "close";

/// Returns null for `close` and for a user's rule, which `OutputJudge` applies in other ways.
[[nodiscard]] const AgreementRule* find_rule(std::string_view name);
/// Returns the file of `file.py:NAME`, and nothing for any other rule.
[[nodiscard]] std::optional<std::string> file_of_rule(std::string_view name);
/// Reads the value of `--agree`.
[[nodiscard]] std::string parse_rule(std::string_view text, std::string_view what);

RowVerdict same_labels(const RowOutputs& row);
RowVerdict same_top5(const RowOutputs& row);
RowVerdict same_direction(const RowOutputs& row);
RowVerdict same_boxes(const RowOutputs& row);
RowVerdict same_picture(const RowOutputs& row);

/// The label is negative if the scores are NaN or all equal.
struct RowLabel {
  std::int64_t label = -1;
  std::optional<std::int64_t> classes;
};
/// Returns the class that one side gives a row, if its outputs give just one.
[[nodiscard]] std::optional<RowLabel> label_of_row(std::span<const Tensor> outputs,
                                                   bool probabilities);
/// Tells whether the scores of classes all lie from 0 to 1, whatever the other outputs hold.
[[nodiscard]] bool scores_may_be_probabilities(std::span<const Tensor> outputs);
/// Tells whether an output holds boxes in pixels beside their scores.
[[nodiscard]] bool holds_detections(const Tensor& output);

// The rules share these.
[[nodiscard]] bool is_named(const Tensor& output, std::initializer_list<const char*> words);
/// Ends the run: `rule` needs outputs that are `wanted`, and the baseline has these.
[[noreturn]] void reject_rule(std::string_view rule, std::string_view wanted,
                              std::span<const Tensor> outputs);
/// Returns the verdict on a row that cannot be right, which ranks among the worst.
[[nodiscard]] RowVerdict plainly_wrong(std::string reason);
/// Judges each of the baseline's `chosen` outputs with its partner, and returns the worst verdict.
[[nodiscard]] RowVerdict worst_of_outputs(
    const RowOutputs& row, std::span<const Tensor* const> chosen,
    RowVerdict (*judge)(const RowOutputs& row, const Tensor& baseline, const Tensor& contender));

}  // namespace infermeter
