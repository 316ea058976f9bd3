#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "convert/cache.hpp"
#include "measure/backend.hpp"

namespace infermeter::convert {

/// Compiles a C++ or CUDA target into a library, unless the cache has it. The `library` of `spec`
/// is the compiler. `on_wait` is called several times a second.
[[nodiscard]] Artefact compile_kernel(const BackendSpec& spec, const Cache& cache, Seconds timeout,
                                      const std::function<void()>& on_wait);

/// Lists the files that the rules of a compiler's `-M` depend on.
[[nodiscard]] std::vector<std::string> parse_dependencies(std::string_view rules);

}  // namespace infermeter::convert
