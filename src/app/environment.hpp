#pragma once

#include "core/result.hpp"

namespace infermeter {

[[nodiscard]] const char* version();

/// An empty result for this machine and this moment. Looking for GPUs starts the driver, so it is
/// done only on request.
[[nodiscard]] Result begin_result(bool with_gpus);

}  // namespace infermeter
