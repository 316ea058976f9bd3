#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/tensor.hpp"

namespace infermeter {

/// Tells whether `row_of` gives the rows of this batch different values.
[[nodiscard]] bool has_rows(std::span<const Tensor> outputs, std::int64_t batch);

/// Returns what a batch of one would have given for `row`. An output without a batch axis belongs
/// to every row. If `inputs` has an attention mask, the tokens that it hides are left out.
/// Without `with_shared_values`, numbers that have no batch axis keep only their description.
[[nodiscard]] std::vector<Tensor> row_of(std::span<const Tensor> outputs, std::int64_t row,
                                         std::int64_t batch, std::span<const Tensor> inputs,
                                         bool with_shared_values = true);

/// Names the baseline's outputs of numbers that have no batch axis on either side. It names none if
/// the two sides are not divided alike.
[[nodiscard]] std::set<std::string> outputs_shared_by_rows(std::span<const Tensor> baseline,
                                                           std::span<const Tensor> contender,
                                                           std::int64_t batch);

}  // namespace infermeter
