#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/agreement/channels.hpp"
#include "model/result.hpp"

namespace infermeter {

/// This says how near one output is to the baseline's.
struct Closeness {
  double max_abs = 0;
  double rel_l2 = 0;
  double cosine = 1;
  double scale = 0;    ///< It is the root mean square of the baseline's values.
  bool finite = true;  ///< Any value that is not finite is the same on both sides.
  std::size_t finite_values = 0;
  std::size_t shared_nans = 0;
  std::optional<WorstElement> worst;  ///< It is absent if the two are equal.

  std::optional<std::string> reason;  ///< It says where and how they differ, if they do.
  /// The difference would be within the tolerance if the baseline had this `scale`. It is zero
  /// if there are only `doubts`.
  double scale_needed = 0;
  std::vector<SmallChannelDoubt> doubts;  ///< One that stands alone also gives a `reason`.
};

/// Compares two outputs of one layout as a whole, and then each channel along each axis on its own
/// scale. Integers must be equal, and a NaN must meet a NaN. The channels are added to `history`.
[[nodiscard]] Closeness measure_closeness(const Tensor& baseline, const Tensor& contender,
                                          double tolerance, ChannelHistory* history = nullptr);

/// Returns all the scalars of a tensor that holds numbers.
[[nodiscard]] std::vector<double> values_of(const Tensor& tensor);

}  // namespace infermeter
