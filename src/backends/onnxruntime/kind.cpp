#include "backends/kind.hpp"

#include <filesystem>

#include "backends/onnxruntime/backend.hpp"
#include "backends/onnxruntime/model_file.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"
#include "sys/library.hpp"
#include "sys/variables.hpp"

namespace infermeter::ort {
namespace {

namespace fs = std::filesystem;

bool accepts(const std::string& target) {
  return has_extension(target, ".onnx") || has_extension(target, ".ort");
}

std::vector<Key> keys(const std::string& /*target*/) {
  using Type = Key::Type;
  return {{"provider", Type::text, {}},
          {"provider.", Type::text, {}},
          {"session.", Type::text, {}},
          {"threads", Type::count, {}},
          {"optimization", Type::choice, {"off", "basic", "extended", "all"}},
          {"cuda_graph", Type::toggle, {}},
          {"library", Type::text, {}}};
}

std::vector<std::string> check(const std::string& target) {
  const MappedFile file(target, "model");
  std::vector<std::string> files{target};
  if (has_extension(target, ".ort")) {
    require_content(target, file.bytes());
    return files;
  }
  for (const std::string& name : scan_model(file.bytes(), target).external_files) {
    const std::string path = fs::path(target).parent_path() / name;
    require_content(path, MappedFile(path, "the model's external data").bytes());
    files.push_back(path);
  }
  return files;
}

std::string find_library(const Settings& settings, const PythonEnvironment* python) {
  if (const std::string named = setting(settings, "library", variable("INFERMETER_ONNXRUNTIME"));
      !named.empty()) {
    const MappedFile exists(named, "the ONNX Runtime library");
    return fs::absolute(named);
  }
  const auto* package = python != nullptr ? python->package("onnxruntime") : nullptr;
  if (package != nullptr) {
    const auto files = files_starting_with(package->folder + "/capi", "libonnxruntime.so");
    if (!files.empty()) return files.front();
  }
  for (const char* name : {"libonnxruntime.so.1", "libonnxruntime.so"}) {
    if (const auto library = SharedLibrary::try_open(name)) return library->path();
  }
  reject(
      "ONNX Runtime's library was not found{}; run `{}` (onnxruntime-gpu for a GPU), or name it "
      "with --set library=/path/to/libonnxruntime.so",
      package != nullptr
          ? fmt::format(": the Python package holds it from 1.19, and this is {}", package->version)
          : "",
      python != nullptr ? python->install_command("-U onnxruntime") : "pip install onnxruntime");
}

Runtime locate(const Settings& settings, const PythonEnvironment* python) {
  const fs::path library = find_library(settings, python);
  std::error_code ignored;
  const std::string file = fs::canonical(library, ignored).filename();
  const auto suffix = file.find(".so.");
  return {suffix == std::string::npos ? "" : file.substr(suffix + 4), library,
          fs::exists(library.parent_path() / "libonnxruntime_providers_cuda.so", ignored),
          "install onnxruntime-gpu[cuda,cudnn] in place of onnxruntime"};
}

std::optional<bool> wants_gpu(const Settings& settings) {
  const std::string provider = setting(settings, "provider");
  const bool graph = setting(settings, "cuda_graph") == "on";
  if (provider.empty())
    return graph || setting(settings, "dtype") == "tf32" ? std::optional(true) : std::nullopt;
  if (provider == "cuda" || provider == "tensorrt") return true;
  if (contains(provider, ".so")) {
    const MappedFile exists(provider, "the provider's library");
  } else if (provider != "cpu") {
    reject("unknown provider '{}'; {}, or the path of a plugin library", provider,
           suggest(provider, std::vector<std::string>{"cpu", "cuda", "tensorrt"}));
  }
  if (graph) reject("cuda_graph=on needs provider=cuda or provider=tensorrt, not {}", provider);
  return false;
}

}  // namespace

BackendKind kind() {
  return {"onnxruntime", "ONNX (.onnx) files", false, accepts, keys, check, locate,
          wants_gpu,     make_backend};
}

}  // namespace infermeter::ort
