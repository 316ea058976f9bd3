// These are the rules for classifiers: `labels` and `top5`.

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "judge/agreement/closeness.hpp"
#include "judge/agreement/pairing.hpp"
#include "judge/agreement/rules.hpp"

namespace infermeter {
namespace {

/// This views an output as the scores of all classes at each position, such as a token or a pixel.
class ClassScores {
 public:
  explicit ClassScores(const Tensor& output) : values_(values_of(output)) {
    const Shape& shape = output.info.shape;
    if (shape.empty() || !is_float(output.info.dtype)) return;
    // Maps have their classes first, unless the sizes show that the classes come last.
    const bool first = shape.size() > 3 && (shape[1] != shape[2] || shape[2] == shape.back());
    const std::size_t axis = first ? 1 : shape.size() - 1;
    classes_ = static_cast<std::size_t>(shape[axis]);
    for (std::size_t i = axis + 1; i < shape.size(); ++i)
      stride_ *= static_cast<std::size_t>(shape[i]);
  }

  [[nodiscard]] std::size_t classes() const { return classes_; }
  [[nodiscard]] std::size_t positions() const {
    return classes_ == 0 ? 0 : values_.size() / classes_;
  }
  [[nodiscard]] double at(std::size_t position, std::size_t label) const {
    return values_[((((position / stride_) * classes_) + label) * stride_) + (position % stride_)];
  }

  /// Returns nothing if a score is NaN or if all are equal.
  [[nodiscard]] std::optional<std::size_t> best(std::size_t position) const {
    std::size_t found = 0;
    double top = at(position, 0);
    bool varied = false;
    for (std::size_t label = 0; label < classes_; ++label) {
      const double score = at(position, label);
      if (std::isnan(score)) return std::nullopt;
      varied = varied || score != top;
      if (score > top) {
        top = score;
        found = label;
      }
    }
    return varied ? std::optional(found) : std::nullopt;
  }

  /// The best class has the rank 1. A tie counts against `label`.
  [[nodiscard]] std::size_t rank(std::size_t position, std::size_t label) const {
    const double own = at(position, label);
    std::size_t count = 0;
    for (std::size_t other = 0; other < classes_; ++other)
      count += at(position, other) >= own ? 1U : 0U;
    return count;
  }

 private:
  std::vector<double> values_;
  std::size_t classes_ = 1;
  std::size_t stride_ = 1;
};

/// An integer is a label itself, and a lone score stands for the classes 0 and 1.
std::optional<double> label_at(const Tensor& output, const ClassScores& scores,
                               std::size_t position, bool probabilities) {
  if (scores.classes() > 1) {
    const auto best = scores.best(position);
    return best ? std::optional(static_cast<double>(*best)) : std::nullopt;
  }
  const double value = scores.at(position, 0);
  if (std::isnan(value)) return std::nullopt;
  if (!is_float(output.info.dtype)) return value;
  return value > (probabilities ? 0.5 : 0) ? 1 : 0;
}

bool is_probability(const Tensor& output, bool in_unit_range) {
  return !is_named(output, {"logit"}) && in_unit_range;
}

/// Goes by the outputs' names, and otherwise takes the first that can hold classes.
std::vector<const Tensor*> outputs_with_classes(std::span<const Tensor> outputs, bool scores_only) {
  std::vector<const Tensor*> usable;
  for (const Tensor& output : outputs) {
    const bool scores = output.content == Content::numbers && is_float(output.info.dtype);
    if (output.content == Content::unreadable || output.data.empty() || (scores_only && !scores) ||
        scalars_of(output.info.dtype) > 1 || holds_detections(output) ||
        is_named(output, {"hidden_state", "embed", "pooler", "loss", "box"}))
      continue;
    usable.push_back(&output);
  }
  for (const char* word : {"logit", "label", "class", "prob", "score"}) {
    std::vector<const Tensor*> named = usable;
    std::erase_if(named, [&](const Tensor* output) { return !is_named(*output, {word}); });
    if (!named.empty()) return named;
  }
  // A lone number before a list of scores is a loss.
  if (usable.size() > 1 && usable[0]->info.shape.empty() && is_float(usable[0]->info.dtype))
    return {usable[1]};
  // Each label of a Python list is an output of its own.
  const auto is_one_label = [](const Tensor* output) {
    return output->content == Content::text ||
           (output->info.shape.empty() && !is_float(output->info.dtype));
  };
  if (!std::ranges::all_of(usable, is_one_label)) usable.resize(1);
  return usable;
}

/// Counts the positions of a row that disagree, and keeps what was said of the first.
class PositionCount {
 public:
  void differs(std::size_t position, std::string reason, double distance) {
    if (differing_++ > 0) return;
    first_ = position;
    reason_ = std::move(reason);
    distance_ = distance;
  }
  [[nodiscard]] bool any() const { return differing_ > 0; }

  [[nodiscard]] RowVerdict verdict(std::size_t positions, double min_agreement) const {
    const double share = static_cast<double>(differing_) / static_cast<double>(positions);
    if (share <= 1 - min_agreement + 1e-12 && differing_ < positions) return {true};
    if (positions == 1) return {false, distance_, reason_};
    return {false, share,
            fmt::format("{} of {} positions differ; at position {}, {}", differing_, positions,
                        first_, reason_)};
  }

 private:
  std::size_t differing_ = 0;
  std::size_t first_ = 0;
  std::string reason_;
  double distance_ = 0;
};

std::string describe_label(std::optional<double> label) {
  return label ? fmt::format("label {:.0f}", *label) : "no label (NaN, or equal scores)";
}

RowVerdict compare_labels(const RowOutputs& row, const Tensor& a, const Tensor& b) {
  if (a.content == Content::text) {
    if (a.data == b.data) return {true};
    return {false, 0, fmt::format("output '{}' is not equal to the baseline's", b.info.name)};
  }
  const ClassScores theirs(a);
  const ClassScores own(b);
  const bool both_scores = is_float(a.info.dtype) && is_float(b.info.dtype);
  if (theirs.positions() != own.positions() || (both_scores && theirs.classes() != own.classes()))
    return plainly_wrong(describe_layouts(a, b));
  const bool probabilities = is_probability(a, row.probabilities);
  PositionCount count;
  for (std::size_t i = 0; i < theirs.positions(); ++i) {
    auto expected = label_at(a, theirs, i, probabilities);
    auto found = label_at(b, own, i, probabilities);
    // Some runtimes give labels as floating-point numbers.
    if (const double x = theirs.at(i, 0), y = own.at(i, 0);
        theirs.classes() == 1 && own.classes() == 1 && x == std::floor(x) && y == std::floor(y)) {
      expected = x;
      found = y;
    }
    if (expected && expected == found) continue;
    // The surer the baseline was, the worse it is to contradict it.
    double margin = HUGE_VAL;
    if (expected && found && both_scores) {
      margin = theirs.classes() == 1 ? std::abs(theirs.at(i, 0) - own.at(i, 0))
                                     : theirs.at(i, static_cast<std::size_t>(*expected)) -
                                           theirs.at(i, static_cast<std::size_t>(*found));
    }
    count.differs(i,
                  count.any() ? ""
                              : fmt::format("output '{}' gives {} and the baseline {}", b.info.name,
                                            describe_label(found), describe_label(expected)),
                  margin);
  }
  return count.verdict(theirs.positions(), row.min_agreement);
}

constexpr std::size_t top_classes = 5;

RowVerdict compare_top5(const RowOutputs& row, const Tensor& a, const Tensor& b) {
  if (!same_layout(a, b) || !is_float(b.info.dtype)) return plainly_wrong(describe_layouts(a, b));
  const ClassScores theirs(a);
  const ClassScores own(b);
  PositionCount count;
  for (std::size_t i = 0; i < theirs.positions(); ++i) {
    const auto expected = theirs.best(i);
    const auto found = own.best(i);
    if (!expected || !found) {
      count.differs(i, fmt::format("output '{}' gives {}", b.info.name, describe_label({})),
                    HUGE_VAL);
      continue;
    }
    const std::size_t here = own.rank(i, *expected);
    const std::size_t there = theirs.rank(i, *found);
    if (expected == found || std::max(here, there) <= top_classes) continue;
    count.differs(i,
                  fmt::format("output '{}' ranks the baseline's label {} at {}, and the baseline "
                              "ranks its label {} at {}",
                              b.info.name, *expected, here, *found, there),
                  static_cast<double>(std::max(here, there)));
  }
  return count.verdict(theirs.positions(), row.min_agreement);
}

}  // namespace

RowVerdict same_labels(const RowOutputs& row) {
  const std::vector<const Tensor*> chosen = outputs_with_classes(row.baseline, false);
  if (chosen.empty()) reject_rule("labels", "the scores of classes, or labels", row.baseline);
  return worst_of_outputs(row, chosen, compare_labels);
}

RowVerdict same_top5(const RowOutputs& row) {
  const std::vector<const Tensor*> chosen = outputs_with_classes(row.baseline, true);
  const auto too_few = [](const Tensor* output) {
    return ClassScores(*output).classes() <= top_classes;
  };
  if (chosen.empty() || std::ranges::any_of(chosen, too_few))
    reject_rule("top5", "the scores of more than five classes", row.baseline);
  return worst_of_outputs(row, chosen, compare_top5);
}

bool scores_may_be_probabilities(std::span<const Tensor> outputs) {
  return std::ranges::all_of(outputs_with_classes(outputs, true), [](const Tensor* output) {
    return std::ranges::none_of(values_of(*output), [](double x) { return x < 0 || x > 1; });
  });
}

std::optional<RowLabel> label_of_row(std::span<const Tensor> outputs, bool probabilities) {
  const std::vector<const Tensor*> chosen = outputs_with_classes(outputs, false);
  if (chosen.size() != 1 || chosen[0]->content != Content::numbers) return std::nullopt;
  const Tensor& output = *chosen[0];
  const ClassScores scores(output);
  if (scores.positions() != 1) return std::nullopt;
  const double first = scores.at(0, 0);
  const bool is_float_label = scores.classes() == 1 && first == std::floor(first) &&
                              is_named(output, {"label", "class"}) &&
                              !is_named(output, {"logit", "prob", "score"});
  const double label =
      is_float_label
          ? first
          : label_at(output, scores, 0, is_probability(output, probabilities)).value_or(-1);
  RowLabel found{static_cast<std::int64_t>(std::clamp(label, -1.0, 1e18))};
  if (is_float(output.info.dtype) && !is_float_label)
    found.classes = static_cast<std::int64_t>(std::max<std::size_t>(scores.classes(), 2));
  return found;
}

}  // namespace infermeter
