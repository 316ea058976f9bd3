#pragma once

#include <span>
#include <string_view>

#include "model/result.hpp"
#include "model/tensor.hpp"

namespace infermeter {

/// Returns the relative L2 error that rounding explains in a whole model computed at `precision`.
[[nodiscard]] double tolerance_for(std::string_view precision);

struct OutputCheck {
  /// It has a `reason` if the outputs differ, and agrees only if all of them were compared.
  Agreement agreement;
  std::vector<std::string> not_compared;  ///< Each names an output and says why.
  /// This sentence says what to do about those, if the usual advice does not fit.
  std::optional<std::string> advice;
  std::int64_t shared_nans = 0;  ///< So many values are NaN on both sides.
  /// If the baseline does not repeat its own answer, this says how it differs from itself.
  std::optional<std::string> random_baseline;
};

/// Applies the rule `close` to one call; `OutputJudge` takes many. The figures are those of the
/// worst output. An output that is empty, all NaN or unreadable counts as not compared.
[[nodiscard]] OutputCheck check_outputs(std::span<const Tensor> baseline,
                                        std::span<const Tensor> contender, double tolerance);

[[nodiscard]] inline Agreement compare_outputs(std::span<const Tensor> baseline,
                                               std::span<const Tensor> contender,
                                               double tolerance) {
  return check_outputs(baseline, contender, tolerance).agreement;
}

}  // namespace infermeter
