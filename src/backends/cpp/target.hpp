#pragma once

#include <optional>
#include <string>

namespace infermeter::cpp {

/// A target such as `softmax.cu:mine`, `softmax.cpp:mine` or `libsoftmax.so:mine`.
struct KernelTarget {
  std::string file;
  std::string name;  ///< It is empty if the target is only a file.

  [[nodiscard]] bool is_library() const;
  [[nodiscard]] bool is_for_gpu() const;
};

/// Returns nothing for any other target. `pkg.cpp:NAME` is a Python module unless there is such a
/// file.
[[nodiscard]] std::optional<KernelTarget> kernel_target(const std::string& target);

/// Returns the name under which include/infermeter/kernel.hpp exports a kernel.
[[nodiscard]] std::string kernel_symbol(const std::string& name, bool on_gpu);

}  // namespace infermeter::cpp
