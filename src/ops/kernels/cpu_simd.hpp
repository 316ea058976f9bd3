#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/kernels/kernels.hpp"

namespace infermeter::ops {

enum class RowStep : std::uint8_t { operand, uniform, silu, sigmoid, normalize, widen, narrow };

struct RowJob {
  RowStep step;
  Matrix in;  ///< The fills do not use it.
  Matrix out;
  std::uint32_t key = 0;
};

/// Does `job` for rows `first` to `end`, with the widest vectors that this processor has.
void process_rows(const RowJob& job, std::size_t first, std::size_t end);

}  // namespace infermeter::ops
