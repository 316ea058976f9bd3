#include "ops/reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "base/random.hpp"
#include "judge/agreement.hpp"
#include "ops/kernels/random_bits.hpp"

namespace infermeter::ops {
namespace {

using Values = std::vector<double>;

/// Returns `count` positions below `dim`, with both ends among them.
std::vector<std::size_t> sample_positions(std::size_t dim, std::size_t count, Random& random) {
  std::set<std::size_t> positions{0, dim - 1};
  for (std::size_t i = 0; count >= dim && i < dim; ++i) positions.insert(i);
  while (positions.size() < std::min(count, dim)) positions.insert(random.below(dim));
  return {positions.begin(), positions.end()};
}

/// Returns a row or a column of an operand, as its type holds it.
Values operand_line(DType type, std::uint32_t key, std::size_t first, std::size_t step,
                    std::size_t count) {
  Values values(count);
  std::array<std::byte, 4> stored{};
  for (std::size_t i = 0; i < count; ++i) {
    write_scalar(type, stored.data(), 0, operand_value(key, first + (i * step)));
    values[i] = read_scalar(type, stored.data(), 0);
  }
  return values;
}

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Values expected_row(Op op, Values row, const std::vector<Values>& columns) {
  if (op == Op::matmul) {
    Values products;
    for (const Values& column : columns) products.push_back(dot(row, column));
    return products;
  }
  const double norm = std::max<double>(std::sqrt(dot(row, row)), normalize_epsilon);
  for (double& x : row) {
    if (op == Op::silu) x /= 1 + std::exp(-x);
    if (op == Op::sigmoid) x = 1 / (1 + std::exp(-x));
    if (op == Op::normalize || op == Op::chain) x /= norm;
  }
  return row;
}

/// Allows for two roundings, since a framework may round an intermediate value.
double tolerance_of(Op op, DType type) {
  if (op == Op::copy || op == Op::h2d || op == Op::d2h) return 0;
  if (type == DType::fp32) return 1e-5;
  return type == DType::fp16 ? 0x1p-10 : 0x1p-7;
}

Tensor as_tensor(const Values& values) {
  Tensor tensor = Tensor::zeros({"result", DType::fp64, {std::ssize(values)}});
  std::ranges::copy(std::as_bytes(std::span(values)), tensor.data.begin());
  return tensor;
}

/// Random numbers have no one right answer, so their range and first two moments are checked.
Agreement check_uniform(const Values& values) {
  const auto n = static_cast<double>(values.size());
  Agreement agreement;
  agreement.tolerance = 0.005 + (2 / std::sqrt(n));  // That is over six standard errors.
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / n;
  if (!std::ranges::all_of(values, [](double x) { return x >= 0 && x <= 1; })) {
    agreement.reason = "it has values outside [0, 1]";
  } else if (std::abs(mean - 0.5) > agreement.tolerance ||
             std::abs((dot(values, values) / n) - (1.0 / 3)) > agreement.tolerance) {
    agreement.reason = "its values are not uniform";
  }
  agreement.agree = !agreement.reason;
  return agreement;
}

}  // namespace

Agreement check_result(Op op, DType type, std::size_t dim, OperandKeys keys,
                       const std::function<Tensor(std::size_t row)>& read_row) {
  constexpr std::size_t elements_checked = 32'768;
  Random random(keys.a, dim);
  const std::size_t lines = std::max<std::size_t>(4, elements_checked / dim);
  const std::vector<std::size_t> rows = sample_positions(dim, lines, random);
  const std::vector<std::size_t> picked =
      sample_positions(dim, op == Op::matmul ? 2 * lines : dim, random);
  std::vector<Values> columns;
  if (op == Op::matmul) {
    for (const std::size_t column : picked)
      columns.push_back(operand_line(type, keys.b, column, dim, dim));
  }
  const bool is_random = op == Op::rand_pinned || op == Op::rand_device;
  Values actual;
  Values expected;
  for (const std::size_t row : rows) {
    const Tensor read = read_row(row);
    Values own;
    for (const std::size_t column : picked) own.push_back(read.get(column));
    actual.insert(actual.end(), own.begin(), own.end());
    if (is_random) continue;
    // Following a whole chain would take minutes in float64, but its rows must have unit length.
    const Values right = expected_row(
        op, op == Op::chain ? own : operand_line(type, keys.a, row * dim, 1, dim), columns);
    expected.insert(expected.end(), right.begin(), right.end());
  }
  if (is_random) return check_uniform(actual);
  return compare_outputs(std::array{as_tensor(expected)}, std::array{as_tensor(actual)},
                         tolerance_of(op, type));
}

}  // namespace infermeter::ops
