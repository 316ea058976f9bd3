#include "backends/cpp/target.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.hpp"
#include "sys/files.hpp"

namespace infermeter::cpp {
namespace {

bool has_kernel_extension(const std::string& path) {
  return std::ranges::any_of(std::array{".cu", ".cpp", ".cc", ".cxx", ".so"},
                             [&](const char* extension) { return has_extension(path, extension); });
}

}  // namespace

bool KernelTarget::is_library() const { return has_extension(file, ".so"); }

bool KernelTarget::is_for_gpu() const {
  std::error_code ignored;
  if (!is_library() || !std::filesystem::is_regular_file(file, ignored))
    return has_extension(file, ".cu");
  // Loading the library would run its code in this process, so its names are searched as text.
  return contains(MappedFile(file, "the library").bytes(), kernel_symbol(name, true) + '\0');
}

std::optional<KernelTarget> kernel_target(const std::string& target) {
  const auto colon = target.rfind(':');
  const std::string file = target.substr(0, colon);
  std::error_code ignored;
  const bool is_path =
      colon == std::string::npos || contains(file, "/") || std::filesystem::exists(file, ignored);
  if (!is_path || !has_kernel_extension(file)) return std::nullopt;
  return KernelTarget{file, colon == std::string::npos ? "" : target.substr(colon + 1)};
}

std::string kernel_symbol(const std::string& name, bool on_gpu) {
  return (on_gpu ? "infermeter_cuda_" : "infermeter_cpp_") + name;
}

}  // namespace infermeter::cpp
