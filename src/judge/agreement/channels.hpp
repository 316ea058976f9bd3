#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "judge/agreement/tensor_sums.hpp"
#include "model/result.hpp"

// These judge each channel of an output on its own scale.
namespace infermeter {

using ChannelList = std::span<const PartSums>;

struct ChannelFault {
  PartSums part;
  double scale_needed = unbounded;  ///< It is zero for a doubt.
  bool stands_alone = true;
};

/// Splits the channels into groups wherever their sizes leave a gap, and judges each group. With
/// `are_thin`, a small group that is wrong is only in doubt.
[[nodiscard]] std::vector<ChannelFault> faulty_channels(std::vector<PartSums> channels,
                                                        double tolerance, bool are_thin);

/// Tells whether an axis of this length leaves each channel too few values to show its scale.
[[nodiscard]] bool has_thin_channels(const Tensor& tensor, std::int64_t channels);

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
  void add(std::size_t axis, ChannelList channels);
  /// Tells whether the doubt is a fault, by all the rows so far.
  [[nodiscard]] bool confirms(const SmallChannelDoubt& doubt, double tolerance) const;

 private:
  /// The key is an axis and its length.
  std::map<std::pair<std::size_t, std::size_t>, std::vector<PartSums>> axes_;
  std::size_t kept_ = 0;
};

}  // namespace infermeter
