#pragma once

#include "formats/archive.hpp"

namespace infermeter {

/// Returns what html/layers.js draws of a comparison that has layers.
[[nodiscard]] Json layer_data(const Comparison& comparison, const LayerComparison& layers);

}  // namespace infermeter
