#pragma once

#include <functional>
#include <memory>

#include "measure/backend.hpp"

namespace infermeter {

using BackendFactory = std::function<std::unique_ptr<Backend>(const BackendSpec&)>;

/// Answers the scheduler, in a worker process, until it hangs up. Returns the exit status.
[[nodiscard]] int serve(const BackendFactory& make_backend);

}  // namespace infermeter
