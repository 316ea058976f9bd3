#include "backends/kind.hpp"

#include <filesystem>

#include "backends/openvino/backend.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"
#include "sys/library.hpp"
#include "sys/variables.hpp"

namespace infermeter::openvino {
namespace {

std::vector<Key> keys(const std::string& /*target*/) {
  using Type = Key::Type;
  return {{"dtype", Type::choice, {"fp32", "fp16", "bf16"}},
          {"threads", Type::count},
          {"hint", Type::choice, {"latency", "throughput"}},
          {"property."},
          {"openvino_library"}};
}

std::vector<std::string> check(const std::string& target) {
  const MappedFile file(target, "model");
  require_content(target, file.bytes());
  if (!contains(file.bytes().substr(0, 4096), "<net"))
    reject("'{}' is not a model in OpenVINO's IR", target);
  if (!contains(file.bytes(), "type=\"Const\"")) return {target};
  const std::string weights = std::filesystem::path(target).replace_extension(".bin");
  require_content(weights, MappedFile(weights, "the model's weights").bytes());
  return {target, weights};
}

Runtime locate(const Settings& settings, const PythonEnvironment* python) {
  const auto found = [](const std::string& library, const std::string& version = {}) {
    return Runtime{version, std::filesystem::absolute(library), false, "choose another backend"};
  };
  if (const std::string named =
          setting(settings, "openvino_library", variable("INFERMETER_OPENVINO"));
      !named.empty()) {
    const MappedFile exists(named, "the OpenVINO library");
    return found(named);
  }
  if (const auto* package = python != nullptr ? python->package("openvino") : nullptr) {
    const auto files = files_starting_with(package->folder + "/libs", "libopenvino_c.so");
    if (!files.empty()) return found(files.front(), package->version);
  }
  if (const auto library = SharedLibrary::try_open("libopenvino_c.so"))
    return found(library->path());
  reject(
      "OpenVINO's library was not found; run `{}`, or name it with --set "
      "openvino_library=/path/to/libopenvino_c.so",
      python != nullptr ? python->install_command("openvino") : "pip install openvino");
}

}  // namespace

BackendKind kind() {
  return {"openvino",  "OpenVINO's IR (.xml) files",
          false,       [](const std::string& target) { return has_extension(target, ".xml"); },
          keys,        check,
          locate,      [](const Settings& /*settings*/) { return std::optional<bool>(); },
          make_backend};
}

}  // namespace infermeter::openvino
