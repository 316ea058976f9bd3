#include "model/tensor.hpp"

#include <cmath>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace infermeter {

Shape parse_shape(std::string_view text) {
  const std::string typed = replace_all(lower(trim(text)), "×", "x");
  if (typed == "scalar") return {};
  Shape shape;
  for (const std::string& part : split(typed, 'x')) {
    const auto size = to_integer(part);
    if (!size || *size < 0 || shape.size() == limits::tensor_rank) {
      reject("'{}' is not a shape such as 1x3x224x224", text);
    }
    shape.push_back(*size);
  }
  return shape;
}

std::string format_shape(const Shape& shape) {
  if (shape.empty()) return "scalar";
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

std::size_t TensorInfo::elements() const {
  std::size_t count = 1;
  for (const std::int64_t size : shape) count *= static_cast<std::size_t>(size);
  return count;
}

double TensorInfo::bytes() const {
  double bits = bits_of(dtype);
  for (const std::int64_t size : shape) bits *= static_cast<double>(size);
  return std::ceil(bits / 8);
}

Tensor Tensor::zeros(TensorInfo info) {
  const auto size = static_cast<std::size_t>(info.bytes());
  return {std::move(info), Bytes(size)};
}

Tensor Tensor::of_bytes(std::string name, Content content, std::string_view bytes) {
  const auto data = std::as_bytes(std::span(bytes));
  return {
      {std::move(name), DType::uint8, {std::ssize(bytes)}}, {data.begin(), data.end()}, content};
}

}  // namespace infermeter
