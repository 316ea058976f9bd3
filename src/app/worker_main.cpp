#include "app/worker_main.hpp"

#include "backends/kind.hpp"
#include "core/error.hpp"
#include "measure/serve.hpp"

namespace infermeter {

int worker_main() {
  return serve([](const BackendSpec& spec) {
    for (const BackendKind& kind : backend_kinds()) {
      if (kind.name == spec.backend) return kind.create(spec);
    }
    fail(Cause::runtime, "the worker knows no backend '{}'", spec.backend);
  });
}

}  // namespace infermeter
