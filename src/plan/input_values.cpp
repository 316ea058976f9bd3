#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.hpp"
#include "base/random.hpp"
#include "plan/inputs.hpp"

namespace infermeter {
namespace {

bool is_wide_integer(DType type) { return type == DType::int64 || type == DType::uint64; }

/// A double cannot hold every 64-bit integer, but a long double can.
long double exact_scalar(const Tensor& tensor, std::size_t i) {
  if (!is_wide_integer(tensor.info.dtype)) return tensor.get(i);
  std::uint64_t raw = 0;
  std::memcpy(&raw, &tensor.data[i * sizeof raw], sizeof raw);
  return tensor.info.dtype == DType::uint64
             ? static_cast<long double>(raw)
             : static_cast<long double>(static_cast<std::int64_t>(raw));
}

/// Returns the type's largest value, which is infinity if it has that.
double largest_of(DType type) {
  Tensor one = Tensor::zeros({{}, type, {}});
  one.set(0, std::numeric_limits<double>::infinity());
  return one.get(0);
}

[[noreturn]] void reject_unfit(const Tensor& source, const Tensor& tensor, long double value,
                               std::string_view cure) {
  reject("input '{}' is {}, which cannot hold the value {} in {}; {}", tensor.info.name,
         name_of(tensor.info.dtype),
         is_float(source.info.dtype) ? fmt::format("{:g}", value) : fmt::format("{:.0f}", value),
         source.info.name, cure);
}

/// Fractions may be rounded to the input's precision. Any other change of a value is refused.
void convert_source(const Tensor& source, Tensor& tensor) {
  const bool may_round = is_float(source.info.dtype) && is_float(tensor.info.dtype);
  const bool same_bits = is_wide_integer(source.info.dtype) && is_wide_integer(tensor.info.dtype);
  const double largest = largest_of(tensor.info.dtype);
  // Real values leave the imaginary parts of a complex input at zero.
  const std::size_t stride = scalars_of(tensor.info.dtype) / scalars_of(source.info.dtype);
  const std::size_t period = source.scalars();
  long double peak = 0;
  bool all_zero = true;
  for (std::size_t i = 0, n = tensor.scalars() / stride; i < n; ++i) {
    const long double value = exact_scalar(source, i % period);
    if (same_bits) {
      std::memcpy(&tensor.data[i * 8], &source.data[i % period * 8], 8);
    } else {
      tensor.set(i * stride, static_cast<double>(value));
    }
    const long double held = exact_scalar(tensor, i * stride);
    const bool rounded = may_round && std::isfinite(held) && std::abs(value) <= largest;
    if (held != value && !rounded && !(std::isnan(held) && std::isnan(value))) {
      const bool too_precise = !may_round && is_float(tensor.info.dtype) && std::isfinite(held);
      reject_unfit(source, tensor, value,
                   too_precise ? "save the data as floats if it may be rounded"
                               : "scale the data, or use a model with a wider type");
    }
    peak = std::max(peak, std::abs(value));
    all_zero = all_zero && held == 0;
  }
  if (all_zero && peak > 0)
    reject_unfit(source, tensor, peak, "all the values would become zero, so scale the data");
}

/// Reads the rows that a batch needs, but none of them twice.
Tensor read_rows(const InputSource& source, std::int64_t first, const Shape& batch) {
  const std::int64_t all = source.rows();
  const std::int64_t count = std::min(batch.empty() ? 1 : batch[0], all);
  if (count == 0) return source.read(0, 0);
  first %= all;
  Tensor rows = source.read(first, std::min(count, all - first));
  if (first + count <= all) return rows;
  const Tensor rest = source.read(0, first + count - all);
  rows.data.insert(rows.data.end(), rest.data.begin(), rest.data.end());
  rows.info.shape[0] = count;
  return rows;
}

void repeat_source(const Tensor& source, Tensor& tensor) {
  if (source.info.dtype != tensor.info.dtype || bits_of(source.info.dtype) < 8)
    return convert_source(source, tensor);
  for (std::size_t at = 0; at < tensor.data.size(); at += source.data.size()) {
    std::memcpy(&tensor.data[at], source.data.data(),
                std::min(source.data.size(), tensor.data.size() - at));
  }
}

}  // namespace

InputSource InputSource::of(const Tensor& tensor) {
  return {tensor.info, [&tensor](std::int64_t first, std::int64_t count) {
            if (tensor.info.shape.empty() || count == tensor.info.shape[0]) return tensor;
            TensorInfo part = tensor.info;
            part.shape[0] = first;
            const auto start = static_cast<std::ptrdiff_t>(part.bytes());
            part.shape[0] = count;
            Tensor rows = Tensor::zeros(std::move(part));
            std::copy_n(tensor.data.begin() + start, rows.data.size(), rows.data.begin());
            return rows;
          }};
}

Tensor make_input(const InputRecipe& recipe, std::uint64_t seed, std::int64_t first_row) {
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
      repeat_source(read_rows(*recipe.source, first_row, recipe.info.shape), tensor);
      break;
    case Fill::zeros:
      break;
  }
  return tensor;
}

}  // namespace infermeter
