#pragma once

#include <cstdint>
#include <functional>

#include "ops/workspace.hpp"

namespace infermeter::ops {

/// Runs a soak's pass, out = normalize(a sigmoid(silu(b))), and watches its result. On a GPU, every
/// pass also sends `a` and fetches `out`.
class Chain {
 public:
  /// A chain needs this many matrices beyond the operands and `out`.
  static constexpr int device_matrices = 3;
  /// This count includes `sent`.
  static constexpr int pinned_matrices = 3;

  struct Parts {
    Gpu* gpu;
    Kernels& device;
    Kernels& host;
    Matrix a, b, out;
    Matrix sent;  ///< It is pinned, and has the values of `a`.
  };

  Chain(const Parts& parts, Workspace& workspace, const BlasLookup& blas);

  void pass();
  /// Makes the last pass the one that later ones must equal.
  void keep_as_first();
  /// Compares the last pass on the device, which is quick enough to do every time.
  void compare_on_device();
  /// Also compares the last copy that came back to the host.
  [[nodiscard]] std::int64_t count_changes();

 private:
  void transfer(Matrix from, Matrix to) const;

  Parts parts_;
  Matrix first_step_, second_step_, first_out_;
  Matrix fetched_, first_fetched_;
  std::function<void()> multiply_;
  bool compared_ = false;
  bool changed_ = false;
  std::int64_t changes_ = 0;
};

}  // namespace infermeter::ops
