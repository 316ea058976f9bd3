#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/tensor.hpp"

namespace infermeter {

struct OutputPair {
  const Tensor* baseline;
  const Tensor* contender;
};

struct Pairing {
  std::vector<OutputPair> pairs;          ///< Both sides of each hold numbers, or both hold text.
  std::optional<std::string> mismatch;    ///< It says why the two results are not of one form.
  std::vector<std::string> not_compared;  ///< Each names an output and says why.
};

/// Pairs the outputs by name where the names are the same, and otherwise in order.
[[nodiscard]] Pairing pair_outputs(std::span<const Tensor> baseline,
                                   std::span<const Tensor> contender);

/// Returns the contender's output that stands for `output` of the baseline, or null. Unlike
/// `pair_outputs`, it lets either side have further outputs.
[[nodiscard]] const Tensor* partner_of(const Tensor& output, std::span<const Tensor> baseline,
                                       std::span<const Tensor> contender);

[[nodiscard]] bool have_same_bytes(const Tensor& a, const Tensor& b);
/// Exporters turn scalars into one-element vectors, which is the same answer.
[[nodiscard]] bool same_layout(const Tensor& a, const Tensor& b);
[[nodiscard]] std::string describe_layouts(const Tensor& baseline, const Tensor& contender);

}  // namespace infermeter
