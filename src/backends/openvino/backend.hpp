#pragma once

#include <memory>

#include "measure/backend.hpp"

namespace infermeter::openvino {

[[nodiscard]] std::unique_ptr<Backend> make_backend(const BackendSpec& spec);

}  // namespace infermeter::openvino
