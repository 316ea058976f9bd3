#pragma once

#include <span>
#include <vector>

#include "model/layers.hpp"

namespace infermeter {

/// Adds the row for what the layers leave of `call`, and gives each row its share.
void account_for_call(std::vector<Layer>& layers, Seconds call);

/// Makes the smallest groups in which both sides do the work of the same source layers.
[[nodiscard]] LayerComparison match_layers(std::span<const Layer> baseline,
                                           std::span<const Layer> contender);

}  // namespace infermeter
