#include "model/layer_output.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace infermeter {

std::size_t sampling_step(std::size_t count) {
  constexpr std::size_t least_sampled = 8192;
  std::size_t step = std::max<std::size_t>(count / least_sampled, 1);
  while (step > 1 && std::gcd(step, count) != 1) ++step;
  return step;
}

LayerOutput sum_up_layer_output(std::string key, std::string layer, const Tensor& values) {
  const std::size_t count = values.scalars();
  const std::size_t step = sampling_step(count);
  const auto sampled = static_cast<std::int64_t>((count + step - 1) / step);
  LayerOutput output{std::move(key), std::move(layer), values.info.shape,
                     Tensor::zeros({"", DType::fp32, {sampled}})};
  for (std::size_t i = 0; i < count; ++i) {
    const double value = values.get(i);
    if (i % step == 0) output.sample.set(i / step, value);
    output.nans += std::isnan(value) ? 1 : 0;
    output.infinities += std::isinf(value) ? 1 : 0;
    if (std::isfinite(value)) output.peak = std::max(output.peak, std::abs(value));
  }
  return output;
}

}  // namespace infermeter
