#include "backends/kind.hpp"

#include <algorithm>
#include <array>

#include "backends/tensorrt/backend.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "device/packages.hpp"
#include "sys/files.hpp"

namespace infermeter::trt {
namespace {

bool accepts(const std::string& target) {
  return std::ranges::any_of(std::array{".engine", ".plan", ".trt"},
                             [&](auto end) { return has_extension(target, end); });
}

/// A target that is not an engine has one built from it.
std::vector<Key> keys(const std::string& target) {
  using Type = Key::Type;
  std::vector<Key> list{{"cuda_graph", Type::toggle, {}}, {"plugins", Type::text, {}}};
  if (accepts(target)) {
    list.push_back({"profile", Type::text, {}});
    list.push_back({"host_code", Type::toggle, {}});
  } else {
    list.push_back({"build.workspace", Type::text, {}});
    list.push_back({"build.optimization_level", Type::choice, {"0", "1", "2", "3", "4", "5"}});
    list.push_back({"build.profiles", Type::choice, {"each", "one"}});
  }
  return list;
}

/// What the file holds is left to the worker, so that a corrupt engine costs only its own rows.
std::vector<std::string> check(const std::string& target) {
  require_content(target, MappedFile(target, "engine").bytes());
  return {target};
}

Runtime locate(const Settings& /*settings*/, const PythonEnvironment* python) {
  if (python == nullptr) {
    reject("TensorRT needs Python 3.10 or later, and none was found; name one with --python");
  }
  // The packages stand in the order in which the adapter tries them.
  for (const char* module : {"tensorrt", "tensorrt_rtx"}) {
    if (const PythonPackage* package = python->package(module))
      return {package->version, package->folder, true, {}};
  }
  reject("TensorRT is not installed; run `{}`, or name another environment with --python",
         python->install_command(driver_cuda_major() == 12 ? "tensorrt-cu12" : "tensorrt"));
}

}  // namespace

BackendKind kind() {
  return {"tensorrt",  "TensorRT engines (.engine, .plan, .trt)",
          true,        accepts,
          keys,        check,
          locate,      [](const Settings& /*settings*/) { return std::optional(true); },
          make_backend};
}

}  // namespace infermeter::trt
