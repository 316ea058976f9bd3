#pragma once

#include <map>

#include "backends/onnxruntime/graph.hpp"

namespace infermeter::ort {

/// Maps the name of each node of `optimized` to the layers of `source` whose work it does, in their
/// order. A node that the runtime added for several others has none.
[[nodiscard]] std::map<std::string, std::vector<std::string>> trace_fusions(
    std::span<const GraphNode> source, std::span<const GraphNode> optimized);

}  // namespace infermeter::ort
