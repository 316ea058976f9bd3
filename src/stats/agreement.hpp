#pragma once

#include <span>
#include <string_view>

#include "core/result.hpp"
#include "core/tensor.hpp"

namespace infermeter {

/// The relative L2 error that rounding explains in a whole model computed at `precision`.
[[nodiscard]] double tolerance_for(std::string_view precision);

/// Compares every output, by name where the names are the same and otherwise in order. The figures
/// are those of the worst output. Integers must be equal, and a NaN never agrees.
[[nodiscard]] Agreement compare_outputs(std::span<const Tensor> baseline,
                                        std::span<const Tensor> contender, double tolerance);

}  // namespace infermeter
