#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/result.hpp"

namespace infermeter {

/// Some channels of a few values each are much smaller than the rest, and wrong on their own scale.
/// Other rows can show whether they hold another quantity, or are near zero by chance.
struct SmallChannelDoubt {
  std::size_t axis = 0;
  std::size_t channels = 0;  ///< The axis is so long.
  std::size_t channel = 0;   ///< This one has the largest error.
  double error = 0;
  bool stands_alone = false;  ///< It is a fault if no other row is known.
  std::string reason;
  WorstElement element;
};

/// This sums up the channels of one output over many rows, on axes where a row has too few values.
class ChannelHistory {
 public:
  struct Sums;

  ChannelHistory();
  ChannelHistory(ChannelHistory&& other) noexcept;
  ChannelHistory& operator=(ChannelHistory&& other) noexcept;
  ChannelHistory(const ChannelHistory&) = delete;
  ChannelHistory& operator=(const ChannelHistory&) = delete;
  ~ChannelHistory();

  [[nodiscard]] Sums& sums() { return *sums_; }
  /// Tells whether the doubt is a fault, by all the rows so far.
  [[nodiscard]] bool confirms(const SmallChannelDoubt& doubt, double tolerance) const;

 private:
  std::unique_ptr<Sums> sums_;
};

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
