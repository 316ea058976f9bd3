#pragma once

#include <cstdint>
#include <set>
#include <span>

#include "model/tensor.hpp"

namespace infermeter {

/// A model may give all generated inputs one label, and then so does a contender that keeps its
/// first answer. This notices that its outputs do not follow the inputs.
class RepeatedOutputs {
 public:
  void add(std::span<const Tensor> baseline, std::span<const Tensor> contender, bool is_unseen);
  /// Coarse outputs may repeat by chance, so it takes half of the calls in which the baseline gave
  /// new outputs for an unseen input.
  [[nodiscard]] bool are_many() const { return repeats_ > 0 && 2 * repeats_ >= chances_; }

 private:
  std::set<std::size_t> baseline_digests_;
  std::set<std::size_t> contender_digests_;
  std::int64_t chances_ = 0;
  std::int64_t repeats_ = 0;
};

}  // namespace infermeter
