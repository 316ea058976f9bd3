#pragma once

#include <string>

#include "model/result.hpp"

namespace infermeter {

/// The log that `op_costs.py` writes: a boxed table for each size, under that script's row names.
[[nodiscard]] std::string render_op_costs(const Result& result);

}  // namespace infermeter
