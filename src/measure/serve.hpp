#pragma once

#include <functional>
#include <memory>

#include "measure/backend.hpp"

namespace infermeter {

using BackendFactory = std::function<std::unique_ptr<Backend>(const BackendSpec&)>;

/// The body of a worker process: answers the scheduler until it hangs up, and returns the exit
/// status.
[[nodiscard]] int serve(const BackendFactory& make_backend);

}  // namespace infermeter
