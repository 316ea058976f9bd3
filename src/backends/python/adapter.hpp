#pragma once

#include <memory>
#include <string>

#include "measure/backend.hpp"

namespace infermeter {

/// Makes a backend whose work is done by the class `Adapter` in `module`, a module of
/// `infermeter._adapters`. It must be made in a worker that Python started.
[[nodiscard]] std::unique_ptr<Backend> make_python_backend(const std::string& module,
                                                           const BackendSpec& spec);
/// Does the same for an adapter that also has the methods of `Checkable`.
[[nodiscard]] std::unique_ptr<Backend> make_checkable_python_backend(const std::string& module,
                                                                     const BackendSpec& spec);

}  // namespace infermeter
