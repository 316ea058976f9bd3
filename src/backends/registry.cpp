#include "backends/kind.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"

namespace infermeter {

// Each is defined in its folder's kind.cpp.
namespace ort {
BackendKind kind();
}
namespace trt {
BackendKind kind();
}
namespace cpp {
BackendKind kind();
BackendKind cuda_kind();
}  // namespace cpp
namespace openvino {
BackendKind kind();
}
namespace torch {
BackendKind kind();
}

const std::vector<BackendKind>& backend_kinds() {
  static const std::vector<BackendKind> kinds{torch::kind(),    ort::kind(), trt::kind(),
                                              openvino::kind(), cpp::kind(), cpp::cuda_kind()};
  return kinds;
}

const BackendKind& backend_named(const std::string& name) {
  for (const BackendKind& kind : backend_kinds()) {
    if (kind.name == name) return kind;
  }
  fail(Cause::runtime, "there is no backend '{}'", name);
}

const BackendKind& backend_for(const std::string& target) {
  std::vector<std::string> forms;
  for (const BackendKind& kind : backend_kinds()) {
    if (kind.accepts(target)) return kind;
    forms.push_back(kind.forms);
  }
  if (!contains(target, ":")) require_content(target, MappedFile(target, "model").bytes());
  reject("cannot tell what kind of model '{}' is. Targets are {}", target, join(forms, "; "));
}

}  // namespace infermeter
