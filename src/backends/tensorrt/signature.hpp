#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/model_info.hpp"

namespace infermeter::trt {

/// This is what one optimisation profile allows: shapes, or the values of a shape tensor.
struct Range {
  Shape min;
  Shape optimum;
  Shape max;
};

/// This is one input or output of an engine.
struct Port {
  std::string name;
  DType dtype = DType::fp32;
  Shape shape;  ///< An open axis is -1.
  bool on_host = false;
  bool holds_shape = false;  ///< The input's values decide other tensors' shapes.
  /// An input that is open or holds a shape has a range for each profile. TensorRT 8.6 and 9 do not
  /// tell those of most shape tensors.
  std::vector<Range> ranges;
  /// Each profile has a layout in TensorRT's words, which is empty for dense row-major.
  std::vector<std::string> layouts;
};

struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::size_t profiles = 1;
};

/// Returns which of `inputs` is for `port`. Refuses inputs that lack it.
[[nodiscard]] std::size_t place_of(const Port& port, std::span<const Tensor> inputs);

/// Refuses a `profile` key that the engine has no profile for.
void require_profile(const Signature& signature, std::size_t profile);

/// Returns the inputs, with the optimum of `profile` as their usual sizes.
[[nodiscard]] std::vector<InputSpec> describe_inputs(const Signature& signature,
                                                     std::size_t profile);

/// Returns `wanted`, or else the profile whose optimum is nearest to `inputs`. Refuses, with the
/// ranges, inputs that it does not hold, and a profile whose tensors are not dense and row-major.
[[nodiscard]] std::size_t choose_profile(const Signature& signature, std::span<const Tensor> inputs,
                                         std::optional<std::size_t> wanted);

}  // namespace infermeter::trt
