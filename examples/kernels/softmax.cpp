// The softmax of each row, on one core.
#include <algorithm>
#include <cmath>

#include <infermeter/kernel.hpp>

void softmax(const float* x, float* y, std::int64_t rows, std::int64_t columns) {
  for (; rows > 0; --rows, x += columns, y += columns) {
    const float largest = *std::max_element(x, x + columns);
    float sum = 0;
    for (std::int64_t i = 0; i < columns; ++i) sum += y[i] = std::exp(x[i] - largest);
    for (std::int64_t i = 0; i < columns; ++i) y[i] /= sum;
  }
}

INFERMETER_KERNEL(mine)(const infermeter::Call& call) {
  const auto x = call.input(0);
  softmax(x.as<float>(), call.output(0).as<float>(), x.size() / x.shape(-1), x.shape(-1));
}

INFERMETER_SETUP(mine)(infermeter::Setup& setup) { setup.bytes(8 * setup.input(0).size()); }
