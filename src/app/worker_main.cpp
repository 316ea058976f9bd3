#include "app/worker_main.hpp"

#include "backends/kind.hpp"
#include "backends/python/adapter.hpp"
#include "convert/converter.hpp"
#include "measure/workers/serve.hpp"
#include "ops/backend.hpp"

namespace infermeter {

int worker_main() {
  return serve([](const BackendSpec& spec) {
    if (spec.backend.starts_with(convert::adapter_prefix))
      return make_python_backend(spec.backend.substr(convert::adapter_prefix.size()), spec);
    return spec.target == ops::target ? ops::make_backend(spec)
                                      : backend_named(spec.backend).create(spec);
  });
}

}  // namespace infermeter
