#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/tensor.hpp"

namespace infermeter {

/// Tells whether `row_of` gives the rows of this batch different values.
[[nodiscard]] bool has_rows(std::span<const Tensor> outputs, std::int64_t batch);

/// Returns what a batch of one would have given for `row`. An output without a batch axis belongs
/// to every row. If `inputs` has an attention mask, the tokens that it hides are left out.
[[nodiscard]] std::vector<Tensor> row_of(std::span<const Tensor> outputs, std::int64_t row,
                                         std::int64_t batch, std::span<const Tensor> inputs);

}  // namespace infermeter
