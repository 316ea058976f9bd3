#include "judge/agreement/tensor_sums.hpp"

#include <cstring>

namespace infermeter {

void read_scalars(const Tensor& tensor, std::size_t first, std::span<double> values) {
  if (tensor.info.dtype != DType::fp32) {
    for (double& value : values) value = tensor.get(first++);
    return;
  }
  const std::byte* source = tensor.data.data() + (first * sizeof(float));
  for (double& value : values) {
    float narrow = 0;
    std::memcpy(&narrow, source, sizeof narrow);
    source += sizeof narrow;
    value = narrow;
  }
}

TensorSums sum_up(const Tensor& a, const Tensor& b, bool by_channel) {
  Shape shape = by_channel ? a.info.shape : Shape{};
  while (!shape.empty() && shape.back() == 1) shape.pop_back();
  TensorSums sums;
  for (const std::int64_t size : shape)
    sums.axes.emplace_back(size > 1 && size <= most_channels ? static_cast<std::size_t>(size) : 0);
  const std::size_t total = a.scalars();
  const std::size_t line = shape.empty() ? total : static_cast<std::size_t>(shape.back());
  PartSums* columns = shape.empty() || sums.axes.back().empty() ? nullptr : sums.axes.back().data();
  std::vector<double> xs(std::min(line, run_length));
  std::vector<double> ys(xs.size());
  for (std::size_t first = 0, length = 0; first < total; first += length) {
    const std::size_t column = first % line;
    length = std::min(xs.size(), line - column);
    read_scalars(a, first, {xs.data(), length});
    read_scalars(b, first, {ys.data(), length});
    PartSums run;
    for (std::size_t i = 0; i < length; ++i) {
      const double x = xs[i];
      const double y = ys[i];
      if (std::isfinite(x) && std::isfinite(y)) {
        run.add(x, y, first + i);
        sums.bb += y * y;
        sums.ab += x * y;
        if (columns != nullptr) columns[column + i].add(x, y, first + i);
      } else if (std::isnan(x) && std::isnan(y)) {
        ++sums.shared_nans;
      } else if (x != y && !sums.first_unmatched) {  // Masked logits are infinite on purpose.
        sums.first_unmatched = first + i;
      }
    }
    sums.whole.add(run);
    for (std::size_t axis = shape.size(), rest = first / line; axis-- > 1;) {
      const auto size = static_cast<std::size_t>(shape[axis - 1]);
      if (!sums.axes[axis - 1].empty()) sums.axes[axis - 1][rest % size].add(run);
      rest /= size;
    }
  }
  return sums;
}

}  // namespace infermeter
