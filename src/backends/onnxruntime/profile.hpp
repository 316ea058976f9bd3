#pragma once

#include <map>
#include <optional>

#include "model/layers.hpp"

namespace infermeter::ort {

using NodeSources = std::map<std::string, std::vector<std::string>>;

/// Makes layers of the JSON that the runtime's profiler wrote. Nodes with the same sources are one
/// layer. `sources` is absent if the optimised graph is not known.
[[nodiscard]] std::vector<Layer> layers_in_profile(std::string_view profile,
                                                   const std::optional<NodeSources>& sources,
                                                   bool on_gpu);

}  // namespace infermeter::ort
