#include "backends/kind.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "backends/cpp/backend.hpp"
#include "backends/cpp/target.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"
#include "sys/process.hpp"
#include "sys/variables.hpp"

namespace infermeter::cpp {
namespace {

template <bool OnGpu>
bool accepts(const std::string& target) {
  const std::optional<KernelTarget> kernel = kernel_target(target);
  return kernel && kernel->is_for_gpu() == OnGpu;
}

std::vector<Key> keys(const std::string& target) {
  const KernelTarget kernel = kernel_target(target).value();
  std::vector<Key> list{{"dtype", Key::Type::choice, {"fp32", "fp16", "bf16"}}};
  if (kernel.is_for_gpu()) list.push_back({"cuda_graph", Key::Type::toggle});
  if (!kernel.is_library()) list.insert(list.end(), {{"define."}, {"flags"}, {"compiler"}});
  return list;
}

std::vector<std::string> check(const std::string& target) {
  const KernelTarget kernel = kernel_target(target).value();
  const MappedFile file(kernel.file, "the kernel");
  require_content(kernel.file, file.bytes());
  if (kernel.is_library() && !file.bytes().starts_with("\177ELF"))
    reject("'{}' is not a shared library", kernel.file);
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (kernel.name.empty() || !std::ranges::all_of(kernel.name, is_word))
    reject("say which INFERMETER_KERNEL to measure in '{0}', as in {0}:mine", kernel.file);
  return {kernel.file};
}

std::string usual_compiler(bool on_gpu) {
  if (!on_gpu) return variable("CXX", "c++");
  std::error_code ignored;
  for (const std::string& folder : split(variable("PATH"), ':')) {
    if (std::filesystem::exists(folder + "/nvcc", ignored)) return variable("CUDACXX", "nvcc");
  }
  return variable("CUDACXX", (variable("CUDA_HOME", "/usr/local/cuda") + "/bin/nvcc").c_str());
}

/// The version is the line of `--version` that has the number: nvcc's fourth, and others' first.
template <bool OnGpu>
Runtime locate(const Settings& settings, const PythonEnvironment* /*python*/) {
  const std::string compiler(unquote(setting(settings, "compiler", usual_compiler(OnGpu))));
  std::vector<std::string> lines;
  try {
    lines = split(run_and_capture({compiler, "--version"}, Seconds{60}), '\n');
  } catch (const Error& error) {
    reject("there is no {} compiler ({}); install {}, or name one with compiler=PATH or {}",
           OnGpu ? "CUDA" : "C++", error.what(), OnGpu ? "the CUDA toolkit" : "g++",
           OnGpu ? "CUDACXX" : "CXX");
  }
  const auto release =
      std::ranges::find_if(lines, [](auto& line) { return contains(line, "tools, release"); });
  return {release != lines.end() ? *release : lines.at(0), compiler, OnGpu,
          "write the kernel in a .cu file"};
}

template <bool OnGpu>
std::optional<bool> wants_gpu(const Settings& /*settings*/) {
  return OnGpu ? std::optional(true) : std::nullopt;
}

template <bool OnGpu>
BackendKind kind_for(const char* name, const char* forms) {
  return {name,        forms, false, accepts<OnGpu>, keys, check, locate<OnGpu>, wants_gpu<OnGpu>,
          make_backend};
}

}  // namespace

BackendKind kind() { return kind_for<false>("cpp", "file.cpp:NAME and lib.so:NAME"); }
BackendKind cuda_kind() { return kind_for<true>("cuda", "file.cu:NAME"); }

}  // namespace infermeter::cpp
