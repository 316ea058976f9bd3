#include "app/worker_main.hpp"

#include "backends/kind.hpp"
#include "measure/serve.hpp"
#include "ops/backend.hpp"

namespace infermeter {

int worker_main() {
  return serve([](const BackendSpec& spec) {
    return spec.target == ops::target ? ops::make_backend(spec)
                                      : backend_named(spec.backend).create(spec);
  });
}

}  // namespace infermeter
