#include "judge/agreement/changed_inputs.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "judge/agreement/closeness.hpp"
#include "judge/agreement/pairing.hpp"

namespace infermeter {
namespace {

/// An error may be this many times that on the original input.
constexpr double growth_of_noise = 4;
/// The error of so few values varies widely from input to input, so it must be this large.
constexpr std::size_t values_of_a_small_output = 64;
constexpr double far_for_a_small_output = 0.15;

/// Returns the relative error of fractions, and the share of integers that differ.
double gap_between(const Tensor& a, const Tensor& b) {
  if (!same_layout(a, b)) return 1;
  if (is_float(a.info.dtype)) return measure_closeness(a, b, 1).rel_l2;
  double unequal = 0;
  for (std::size_t i = 0, n = a.scalars(); i < n; ++i) unequal += a.get(i) != b.get(i) ? 1 : 0;
  return unequal / std::max(static_cast<double>(a.scalars()), 1.0);
}

/// This holds one output of both sides, for the original input and for the changed one.
struct OutputTwice {
  const Tensor& first_baseline;
  const Tensor& baseline;
  const Tensor& contender;
  double usual_gap;
};

std::optional<std::string> far_beyond_noise(const OutputTwice& output, double tolerance,
                                            bool is_noisy) {
  const Tensor& a = output.baseline;
  const Tensor& b = output.contender;
  if (!same_layout(a, b)) return is_noisy ? std::nullopt : std::optional(describe_layouts(a, b));
  double allowed = std::max(tolerance, growth_of_noise * output.usual_gap);
  if (is_noisy) {
    const bool is_small = a.scalars() <= values_of_a_small_output;
    if (is_small && !is_float(a.info.dtype)) return std::nullopt;
    if (is_small) allowed = std::max(allowed, far_for_a_small_output);
    // A kept result misses much of the change that the input has caused, and noise does not.
    const double gap = gap_between(a, b);
    if (gap <= allowed || gap < gap_between(a, output.first_baseline) / 3) return std::nullopt;
  }
  const Closeness found = measure_closeness(a, b, allowed);
  if (!found.reason) return std::nullopt;
  // The answer may be near zero by chance.
  const double first_scale =
      measure_closeness(output.first_baseline, output.first_baseline, allowed).scale;
  const bool is_excused = a.scalars() <= values_of_a_small_output && found.scale_needed > 0 &&
                          found.scale_needed <= first_scale;
  return is_excused ? std::nullopt : found.reason;
}

}  // namespace

ChangedInputCheck::ChangedInputCheck(const Judging& judging, double tolerance, UserRule user_rule)
    : judging_(judging), tolerance_(tolerance), user_rule_(std::move(user_rule)) {}

bool ChangedInputCheck::passes_the_rule(BothAnswers now, const Sample& sample) const {
  try {
    OutputJudge judge(judging_, tolerance_, {.user_rule = user_rule_});
    judge.add(now.baseline, now.contender, sample);
    return !judge.result().agreement.reason;
  } catch (const Error&) {
    return false;  // A rule, too, may rely on what is true of the original.
  }
}

void ChangedInputCheck::add(BothAnswers first, BothAnswers now, const Sample& sample) {
  ++answers_;
  const Pairing before = pair_outputs(first.baseline, first.contender);
  const Pairing pairing = pair_outputs(now.baseline, now.contender);
  std::vector<OutputTwice> outputs;
  bool differed = false;
  for (const auto& [a, b] : pairing.pairs) {
    const auto old = std::ranges::find(before.pairs, a->info.name,
                                       [](const auto& both) { return both.baseline->info.name; });
    if (old == before.pairs.end() || a->content != Content::numbers ||
        b->content != Content::numbers || old->baseline->content != Content::numbers ||
        old->contender->content != Content::numbers)
      continue;
    outputs.push_back({*old->baseline, *a, *b, gap_between(*old->baseline, *old->contender)});
    differed = differed || outputs.back().usual_gap > tolerance_for("fp32");
  }
  is_noisy_ = differed || tolerance_ > tolerance_for("fp32");
  std::optional<std::string> reason;
  if (!is_noisy_ && !before.mismatch) reason = pairing.mismatch;
  for (const OutputTwice& output : outputs) {
    if (!reason) reason = far_beyond_noise(output, tolerance_, is_noisy_);
  }
  if (!reason || (is_noisy_ && judging_.agree != close_rule && passes_the_rule(now, sample)))
    return;
  ++far_answers_;
  if (!reason_) reason_ = std::move(reason);
}

std::optional<std::string> ChangedInputCheck::doubt() const {
  if (!reason_ || (is_noisy_ && 2 * far_answers_ < answers_)) return std::nullopt;
  return fmt::format(
      "on a changed copy of the given input, {}, so it keeps a part of its work or relies on "
      "something that is true of that input",
      *reason_);
}

}  // namespace infermeter
