#include <algorithm>
#include <cstring>

#include "core/inputs.hpp"
#include "core/random.hpp"

namespace infermeter {
namespace {

void repeat_source(const Tensor& source, Tensor& tensor) {
  if (source.info.dtype == tensor.info.dtype && bits_of(source.info.dtype) >= 8) {
    // Bit for bit: a double cannot hold every 64-bit integer.
    for (std::size_t at = 0; at < tensor.data.size(); at += source.data.size()) {
      std::memcpy(&tensor.data[at], source.data.data(),
                  std::min(source.data.size(), tensor.data.size() - at));
    }
    return;
  }
  const std::size_t period = source.scalars();
  for (std::size_t i = 0, n = tensor.scalars(); i < n; ++i) tensor.set(i, source.get(i % period));
}

}  // namespace

Tensor make_input(const InputRecipe& recipe, std::uint64_t seed) {
  Tensor tensor = Tensor::zeros(recipe.info);
  Random random(seed, recipe.slot + 1);
  const auto fill = [&](auto value_at) {
    for (std::size_t i = 0, n = tensor.scalars(); i < n; ++i) {
      tensor.set(i, static_cast<double>(value_at(i)));
    }
  };
  switch (recipe.fill) {
    case Fill::normal:
      // Through float, so that an fp64 contender sees the same numbers as an fp32 one.
      fill([&](std::size_t) { return static_cast<float>(random.normal()); });
      break;
    case Fill::indices:
      fill([&](std::size_t) {
        return random.below(static_cast<std::uint64_t>(recipe.index_bound));
      });
      break;
    case Fill::bytes:
      for (std::byte& byte : tensor.data) byte = static_cast<std::byte>(random.below(256));
      break;
    case Fill::ones:
      fill([](std::size_t) { return 1; });
      break;
    case Fill::positions: {
      const Shape& shape = recipe.info.shape;
      const auto length = static_cast<std::size_t>(shape.empty() ? 1 : shape.back());
      fill([&](std::size_t i) { return i % length; });
      break;
    }
    case Fill::copy:
      repeat_source(*recipe.source, tensor);
      break;
    case Fill::zeros:
      break;
  }
  return tensor;
}

}  // namespace infermeter
