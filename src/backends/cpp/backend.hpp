#pragma once

#include <memory>

#include "measure/backend.hpp"

namespace infermeter::cpp {

/// The spec's target must be a library with a kernel's name.
[[nodiscard]] std::unique_ptr<Backend> make_backend(const BackendSpec& spec);

}  // namespace infermeter::cpp
