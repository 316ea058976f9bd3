#pragma once

#include <cstdint>
#include <string>

#include "model/tensor.hpp"

namespace infermeter {

/// This sums up one tensor from inside a model.
struct LayerOutput {
  std::string key;    ///< Contenders give the same tensor the same key.
  std::string layer;  ///< This layer of the source model made it.
  Shape shape;
  Tensor sample;    ///< It holds every `sampling_step`th value.
  double peak = 0;  ///< This is the largest finite magnitude among all values.
  std::int64_t nans = 0;
  std::int64_t infinities = 0;
};

/// Returns a step that leaves some thousands of `count` values, and comes to every channel.
[[nodiscard]] std::size_t sampling_step(std::size_t count);
[[nodiscard]] LayerOutput sum_up_layer_output(std::string key, std::string layer,
                                              const Tensor& values);

}  // namespace infermeter
