#pragma once

#include <functional>

#include "model/result.hpp"
#include "ops/catalog.hpp"
#include "ops/kernels/kernels.hpp"

namespace infermeter::ops {

/// These are the keys from which the two operands were filled.
struct OperandKeys {
  std::uint32_t a = 0;
  std::uint32_t b = 0;
};

/// Checks an operation's result against float64 arithmetic on the operands: all of a small matrix,
/// and a sample of a large one's rows that includes the first and the last.
[[nodiscard]] Agreement check_result(Op op, DType type, std::size_t dim, OperandKeys keys,
                                     const std::function<Tensor(std::size_t row)>& read_row);

}  // namespace infermeter::ops
