#pragma once

#include <memory>

#include "measure/backend.hpp"
#include "ops/catalog.hpp"

namespace infermeter::ops {

/// Runs the operation that each workload's `op` and `dim` name, with our kernels or PyTorch's. Both
/// get the same operands in the same buffers, and both are checked.
[[nodiscard]] std::unique_ptr<Backend> make_backend(const BackendSpec& spec);

}  // namespace infermeter::ops
