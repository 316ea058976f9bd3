#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/result.hpp"

namespace infermeter {

/// Returns, for each of several like devices, its time over the median of the others', if it is
/// surely more than `margin` above that and clear of their scatter. Null metrics are passed over.
[[nodiscard]] std::vector<std::optional<double>> find_stragglers(
    std::span<const Metric* const> metrics, double margin);

}  // namespace infermeter
