#include "backends/kind.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "backends/cpp/target.hpp"
#include "backends/python/adapter.hpp"
#include "backends/torch/zoos.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"

namespace infermeter::torch {
namespace {

enum class Form : std::uint8_t { none, zoo, source, module, archive };

bool is_dotted_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c >= 0x80;
  });
}

Form form_of(const std::string& target) {
  // Checkpoints are taken too, so that their owners can be told what to pass instead.
  static constexpr std::array extensions{".pt",          ".pt2",  ".pth", ".ts",         ".jit",
                                         ".torchscript", ".ckpt", ".bin", ".safetensors"};
  if (zoo_of(target)) return Form::zoo;
  if (cpp::kernel_target(target)) return Form::none;
  const auto colon = target.rfind(':');
  const std::string head = target.substr(0, colon);
  if (head.ends_with(".py") || target.ends_with(".py")) return Form::source;
  if (std::ranges::any_of(extensions, [&](auto end) { return has_extension(target, end); }))
    return Form::archive;
  const bool named = colon != std::string::npos && is_dotted_name(target.substr(colon + 1));
  return named && is_dotted_name(head) && !has_extension(target, ".onnx") ? Form::module
                                                                          : Form::none;
}

std::vector<Key> keys(const std::string& target) {
  using Type = Key::Type;
  std::vector<Key> list{
      {"compile", Type::choice, {"off", "default", "reduce-overhead", "max-autotune"}},
      {"dtype", Type::choice, {"fp32", "tf32", "fp16", "bf16"}},
      {"layout", Type::choice, {"contiguous", "channels_last"}},
      {"cuda_graph", Type::toggle, {}},
      {"threads", Type::count, {}},
      {"call", Type::text, {}},
      {"reset", Type::text, {}},
      {"arg.", Type::text, {}},
      {"mode", Type::text, {}},
  };
  if (form_of(target) != Form::archive) list.push_back({"init.", Type::text, {}});
  if (target.ends_with(".py")) list.push_back({"problem", Type::text, {}});
  if (form_of(target) == Form::zoo) list.push_back({"weights", Type::text, {}});
  return list;
}

/// TorchScript, exported programs and AOTInductor packages are all zip files.
void check_archive(const std::string& path) {
  const MappedFile file(path, "model");
  const std::string_view bytes = file.bytes();
  require_content(path, bytes);
  if (bytes.starts_with('\x80') || (bytes.size() > 8 && bytes[8] == '{' && bytes[7] == 0)) {
    reject(
        "'{}' holds weights (a state dict), not a model that can run. Load them in a function "
        "that returns the model, and pass file.py:FUNCTION",
        path);
  }
  if (!bytes.starts_with("PK")) {
    reject("'{}' is not a TorchScript or .pt2 file{}", path,
           bytes.starts_with('\x08') ? "; if it is ONNX, name it .onnx" : "");
  }
  constexpr std::size_t longest_ending = 22 + 65535;
  if (!contains(bytes.substr(bytes.size() - std::min(bytes.size(), longest_ending)),
                "PK\x05\x06")) {
    reject("'{}' is truncated: its archive has no end. Copy or download it again", path);
  }
}

std::vector<std::string> check(const std::string& target) {
  const Form form = form_of(target);
  if (form == Form::archive) {
    check_archive(target);
    return {target};
  }
  if (form == Form::zoo) return check_zoo_target(target);
  if (form != Form::source) return {};
  const auto colon = target.ends_with(".py") ? std::string::npos : target.rfind(':');
  const std::string path = target.substr(0, colon);
  const MappedFile file(path, "model");
  require_content(path, file.bytes());
  // A file in KernelBench's form needs no name. Whether it has that form shows when it is loaded.
  const bool may_be_kernelbench =
      contains(file.bytes(), "get_inputs") || contains(file.bytes(), "ModelNew");
  if (colon == std::string::npos ? !may_be_kernelbench : colon + 1 == target.size()) {
    reject("say what to measure in '{0}', as in {0}:MyModel", path);
  }
  return {path};
}

Runtime locate(const Settings& /*settings*/, const PythonEnvironment* python) {
  if (python == nullptr) {
    reject("PyTorch needs Python 3.10 or later, and none was found; name one with --python");
  }
  const PythonPackage* torch = python->package("torch");
  if (torch == nullptr) {
    reject("PyTorch is not installed; run `{}`, or name another environment with --python",
           python->install_command("torch"));
  }
  std::error_code ignored;
  return {torch->version, torch->folder,
          std::filesystem::exists(torch->folder + "/lib/libtorch_cuda.so", ignored),
          "install a CUDA build of torch"};
}

std::optional<bool> wants_gpu(const Settings& settings) {
  if (setting(settings, "cuda_graph") == "on" || setting(settings, "dtype") == "tf32") return true;
  return std::nullopt;
}

std::vector<std::string> parent_arguments(const BackendSpec& spec) {
  const std::optional<std::string> zoo = zoo_of(spec.target);
  const std::string prefix = zoo == "transformers" ? "hf" : zoo.value_or("");
  return {zoo ? prefix + ":" : "",
          setting(spec.settings, "compile", "off") == "off" ? "off" : "default"};
}

}  // namespace

BackendKind kind() {
  return {
      "torch",
      "file.py:NAME, package.module:NAME, hf:NAME or its folder, timm:NAME, open_clip:NAME, "
      "TorchScript (.pt) and .pt2 files",
      true,
      [](const std::string& target) { return form_of(target) != Form::none; },
      keys,
      check,
      locate,
      wants_gpu,
      [](const BackendSpec& spec) { return make_checkable_python_backend("torch_backend", spec); },
      parent_arguments};
}

}  // namespace infermeter::torch
