// The GPU's kernel module chooses each kernel's form and launches it.
#include <algorithm>

#include <nvtx3/nvToolsExt.h>

#include "ops/kernels/cuda_kernels.cuh"
#include "ops/kernels/cuda_support.hpp"

namespace infermeter::ops {
namespace {

constexpr unsigned block = 256;

unsigned blocks_for(size_t items, size_t each) {
  return static_cast<unsigned>(std::max<size_t>(1, (items + each - 1) / each));
}

unsigned whole_warps(size_t threads) { return 32 * blocks_for(threads, 32); }

/// Calls `launch` with the two matrices' data as pointers to their real type.
template <class Launch>
void with_type(Matrix in, Matrix out, Launch launch) {
  const auto as = [&](auto zero) {
    using T = decltype(zero);
    launch(static_cast<const T*>(in.data), static_cast<T*>(out.data));
  };
  if (out.dtype == DType::fp32) as(float{});
  if (out.dtype == DType::fp16) as(__half{});
  if (out.dtype == DType::bf16) as(__nv_bfloat16{});
  check_cuda(cudaGetLastError());
}

class CudaKernels final : public Kernels {
 public:
  explicit CudaKernels(const KernelOptions& options)
      : stream_(static_cast<cudaStream_t>(options.stream)) {
    check_cuda(cudaSetDevice(options.gpu));
    flag_ = std::static_pointer_cast<unsigned>(allocate_on_gpu(sizeof(unsigned)));
  }

  void fill_operand(Matrix out, std::uint32_t key) override {
    with_type({}, out, [&](auto*, auto* to) {
      operand<<<blocks_for(out.elements(), block), block, 0, stream_>>>(to, out.elements(), key);
    });
  }

  void fill_uniform(Matrix out, std::uint32_t key) override {
    with_type({}, out, [&](auto*, auto* to) {
      uniform<<<blocks_for(out.bytes(), 16 * block), block, 0, stream_>>>(to, out.elements(), key);
    });
  }

  void poison(Matrix out) override {
    check_cuda(cudaMemsetAsync(out.data, 0xFF, out.bytes(), stream_));
  }

  void copy(Matrix in, Matrix out) override {
    check_cuda(cudaMemcpyAsync(out.data, in.data, out.bytes(), cudaMemcpyDeviceToDevice, stream_));
  }

  void silu(Matrix in, Matrix out) override { activate(in, out, Silu{}); }
  void sigmoid(Matrix in, Matrix out) override { activate(in, out, Sigmoid{}); }

  void normalize(Matrix in, Matrix out) override {
    const auto rows = static_cast<unsigned>(out.dim);
    const auto packs = static_cast<unsigned>(out.row_bytes() / 16);
    with_type(in, out, [&](auto* from, auto* to) {
      if (out.row_bytes() % 16 != 0 || packs > 4 * 1024) {
        normalize_reread<<<rows, whole_warps(std::min<size_t>(out.dim / 8, 1024)), 0, stream_>>>(
            from, to, out.dim);
      } else if (packs <= 128) {
        normalize_held<1><<<rows, whole_warps(packs), 0, stream_>>>(from, to, packs);
      } else if (packs <= 1024) {
        normalize_held<2><<<rows, whole_warps(blocks_for(packs, 2)), 0, stream_>>>(from, to, packs);
      } else {
        normalize_held<4><<<rows, whole_warps(blocks_for(packs, 4)), 0, stream_>>>(from, to, packs);
      }
    });
  }

  std::function<void()> plan_matmul(const BlasLookup& blas, Matrix a, Matrix b,
                                    Matrix out) override {
    return plan_cublas_matmul(blas, stream_, a, b, out);
  }

  void evict(Matrix scratch) override {
    const size_t count = scratch.bytes() / 16;
    infermeter_untimed_evict<<<blocks_for(count, block), block, 0, stream_>>>(
        static_cast<const uint4*>(scratch.data), count, flag_.get());
    check_cuda(cudaGetLastError());
  }

  bool differ(Matrix a, Matrix b) override {
    const size_t count = a.bytes() / 2;
    unsigned found = 0;
    check_cuda(cudaMemsetAsync(flag_.get(), 0, sizeof found, stream_));
    infermeter_untimed_compare<<<blocks_for(count, block), block, 0, stream_>>>(
        static_cast<const unsigned short*>(a.data), static_cast<const unsigned short*>(b.data),
        count, flag_.get());
    check_cuda(cudaGetLastError());
    check_cuda(cudaMemcpyAsync(&found, flag_.get(), sizeof found, cudaMemcpyDeviceToHost, stream_));
    check_cuda(cudaStreamSynchronize(stream_));
    return found != 0;
  }

  void begin_range(const char* name) override { nvtxRangePushA(name); }
  void end_range() override { nvtxRangePop(); }

 private:
  /// A small matrix needs every thread it can get; a large one, more loads in flight for each.
  template <class Function>
  void activate(Matrix in, Matrix out, Function function) {
    constexpr size_t small = 4U << 20U;
    with_type(in, out, [&](auto* from, auto* to) {
      if (out.bytes() <= small) {
        activation<1><<<blocks_for(out.bytes(), 16 * block), block, 0, stream_>>>(
            from, to, out.elements(), function);
      } else {
        activation<2><<<blocks_for(out.bytes(), 2 * 16 * block), block, 0, stream_>>>(
            from, to, out.elements(), function);
      }
    });
  }

  cudaStream_t stream_;
  std::shared_ptr<unsigned> flag_;
};

}  // namespace
}  // namespace infermeter::ops

infermeter::ops::Kernels* infermeter_make_kernels(const infermeter::ops::KernelOptions* options) {
  return new infermeter::ops::CudaKernels(*options);
}
