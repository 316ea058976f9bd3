#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "model/dtype.hpp"

// This is what a kernel module offers. Modules report failures as std::runtime_error.
namespace infermeter::ops {

/// This is a square, row-major matrix of fp32, fp16 or bf16, aligned to at least 16 bytes.
struct Matrix {
  void* data = nullptr;
  DType dtype = DType::fp32;
  std::size_t dim = 0;

  [[nodiscard]] std::size_t elements() const { return dim * dim; }
  [[nodiscard]] std::size_t row_bytes() const { return dim * (dtype == DType::fp32 ? 4 : 2); }
  [[nodiscard]] std::size_t bytes() const { return dim * row_bytes(); }
};

inline constexpr float normalize_epsilon = 1e-12F;

/// Finds a function in the BLAS library, which is loaded at run time.
using BlasLookup = std::function<void*(const char* name)>;

/// On a GPU these queue work on the module's stream; only `differ` waits.
class Kernels {
 public:
  Kernels() = default;
  Kernels(const Kernels&) = delete;
  Kernels& operator=(const Kernels&) = delete;
  virtual ~Kernels() = default;

  /// Element i becomes `operand_value(key, i)`, rounded to nearest.
  virtual void fill_operand(Matrix out, std::uint32_t key) = 0;
  /// Fills `out` with values that are uniform in [0, 1).
  virtual void fill_uniform(Matrix out, std::uint32_t key) = 0;
  /// Sets every bit, which is a NaN in all three types.
  virtual void poison(Matrix out) = 0;
  virtual void copy(Matrix in, Matrix out) = 0;
  virtual void silu(Matrix in, Matrix out) = 0;
  virtual void sigmoid(Matrix in, Matrix out) = 0;
  virtual void normalize(Matrix in, Matrix out) = 0;
  /// Plans `out = a b` and returns the function that computes it.
  virtual std::function<void()> plan_matmul(const BlasLookup& blas, Matrix a, Matrix b,
                                            Matrix out) = 0;

  /// Reads `scratch`, which pushes other data out of the cache. Writing it instead would leave the
  /// next kernel to pay for the write-back.
  virtual void evict(Matrix scratch) = 0;
  virtual bool differ(Matrix a, Matrix b) = 0;

  /// Marks a range for profilers.
  virtual void begin_range(const char* /*name*/) {}
  virtual void end_range() {}
};

struct KernelOptions {
  int gpu = 0;
  void* stream = nullptr;
  int threads = 1;
  int blas_threads = 1;
};

}  // namespace infermeter::ops

/// This is each module's entry point. The caller owns the result.
extern "C" [[gnu::visibility("default")]] infermeter::ops::Kernels* infermeter_make_kernels(
    const infermeter::ops::KernelOptions* options);
