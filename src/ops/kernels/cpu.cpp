// The CPU's kernel module spreads rows over the cores, and hands products to a BLAS.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <vector>

#include "ops/kernels/cpu_simd.hpp"

namespace infermeter::ops {
namespace {

/// Below this many elements for each thread, waking the others costs more than it saves.
constexpr std::size_t grain = 16'384;

std::byte* row_of(Matrix matrix, std::size_t row) {
  return static_cast<std::byte*>(matrix.data) + (row * matrix.row_bytes());
}

class CpuKernels final : public Kernels {
 public:
  explicit CpuKernels(const KernelOptions& options)
      : threads_(options.threads), blas_threads_(options.blas_threads) {}

  void fill_operand(Matrix out, std::uint32_t key) override {
    run({RowStep::operand, {}, out, key});
  }
  void fill_uniform(Matrix out, std::uint32_t key) override {
    run({RowStep::uniform, {}, out, key});
  }
  void silu(Matrix in, Matrix out) override { run({RowStep::silu, in, out}); }
  void sigmoid(Matrix in, Matrix out) override { run({RowStep::sigmoid, in, out}); }
  void normalize(Matrix in, Matrix out) override { run({RowStep::normalize, in, out}); }

  void poison(Matrix out) override {
    share_rows(out, [&](std::size_t first, std::size_t end) {
      std::memset(row_of(out, first), 0xFF, (end - first) * out.row_bytes());
    });
  }

  void copy(Matrix in, Matrix out) override {
    share_rows(out, [&](std::size_t first, std::size_t end) {
      std::memcpy(row_of(out, first), row_of(in, first), (end - first) * out.row_bytes());
    });
  }

  bool differ(Matrix a, Matrix b) override {
    std::atomic<bool> found = false;
    share_rows(a, [&](std::size_t first, std::size_t end) {
      if (std::memcmp(row_of(a, first), row_of(b, first), (end - first) * a.row_bytes()) != 0)
        found = true;
    });
    return found;
  }

  void evict(Matrix scratch) override {
    share_rows(scratch, [&](std::size_t first, std::size_t end) {
      constexpr std::size_t cache_line = 64;
      const std::byte* last = row_of(scratch, end);
      for (const volatile std::byte* at = row_of(scratch, first); at < last; at += cache_line) {
        [[maybe_unused]] const std::byte read = *at;
      }
    });
  }

  std::function<void()> plan_matmul(const BlasLookup& blas, Matrix a, Matrix b,
                                    Matrix out) override {
    reinterpret_cast<void (*)(std::int64_t)>(blas("openblas_set_num_threads"))(blas_threads_);
    // 64-bit sizes suit both builds of the library: a 32-bit one reads the low half of each.
    using Size = std::int64_t;
    using Gemm = void(int, int, int, Size, Size, Size, float, const void*, Size, const void*, Size,
                      float, void*, Size);
    const auto multiply = [gemm = reinterpret_cast<Gemm*>(blas("cblas_sgemm"))](Matrix x, Matrix y,
                                                                                Matrix z) {
      constexpr int row_major = 101;
      constexpr int as_is = 111;
      const auto n = static_cast<Size>(z.dim);
      gemm(row_major, as_is, as_is, n, n, n, 1, x.data, n, y.data, n, 0, z.data, n);
    };
    if (out.dtype == DType::fp32) return [=] { multiply(a, b, out); };

    // The library multiplies in fp32 only, so converting is part of the cost.
    const auto storage = std::make_shared<std::vector<float>>(3 * out.elements());
    return [=, this] {
      const auto wide = [&](std::size_t i) {
        return Matrix{&(*storage)[i * out.elements()], DType::fp32, out.dim};
      };
      run({RowStep::widen, a, wide(0)});
      run({RowStep::widen, b, wide(1)});
      multiply(wide(0), wide(1), wide(2));
      run({RowStep::narrow, wide(2), out});
    };
  }

 private:
  /// Each thread always gets the same rows, so it finds them in its own cache and memory node.
  template <class Work>
  void share_rows(Matrix matrix, const Work& work) const {
    const auto parts = std::min(matrix.elements() / grain, static_cast<std::size_t>(threads_));
    if (parts <= 1) return work(0, matrix.dim);
#pragma omp parallel for schedule(static) num_threads(parts)
    for (std::size_t part = 0; part < parts; ++part) {
      work(part * matrix.dim / parts, (part + 1) * matrix.dim / parts);
    }
  }

  void run(const RowJob& job) const {
    share_rows(job.out, [&](std::size_t first, std::size_t end) { process_rows(job, first, end); });
  }

  int threads_;
  int blas_threads_;
};

}  // namespace
}  // namespace infermeter::ops

infermeter::ops::Kernels* infermeter_make_kernels(const infermeter::ops::KernelOptions* options) {
  return new infermeter::ops::CpuKernels(*options);
}
