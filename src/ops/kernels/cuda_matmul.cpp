#include <cublasLt.h>

#include <cstdint>

#include "ops/kernels/cuda_support.hpp"

#define CUBLAS(function) reinterpret_cast<decltype(&(function))>(blas(#function))

namespace infermeter::ops {
namespace {

/// NVIDIA recommends this much for Hopper. With less, its fastest kernels are ruled out.
constexpr std::uint64_t workspace_bytes = 32U << 20U;

void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error("cuBLASLt failed with status " + std::to_string(status));
}

template <class Handle, class... Parameters, class Destroy, class... Args>
std::shared_ptr<Handle> make(cublasStatus_t (*create)(Handle**, Parameters...), Destroy destroy,
                             Args... args) {
  Handle* handle = nullptr;
  check_cublas(create(&handle, static_cast<Parameters>(args)...));
  return {handle, destroy};
}

cudaDataType element_type(DType type) {
  if (type == DType::fp32) return CUDA_R_32F;
  return type == DType::fp16 ? CUDA_R_16F : CUDA_R_16BF;
}

}  // namespace

std::function<void()> plan_cublas_matmul(const BlasLookup& blas, cudaStream_t stream, Matrix a,
                                         Matrix b, Matrix out) {
  const auto library = make(CUBLAS(cublasLtCreate), CUBLAS(cublasLtDestroy));
  // Sums are kept in fp32, and fp32 operands are not rounded to TF32.
  const auto product = make(CUBLAS(cublasLtMatmulDescCreate), CUBLAS(cublasLtMatmulDescDestroy),
                            CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto layout = make(CUBLAS(cublasLtMatrixLayoutCreate), CUBLAS(cublasLtMatrixLayoutDestroy),
                           element_type(out.dtype), out.dim, out.dim, out.dim);
  const auto preference =
      make(CUBLAS(cublasLtMatmulPreferenceCreate), CUBLAS(cublasLtMatmulPreferenceDestroy));
  check_cublas(CUBLAS(cublasLtMatmulPreferenceSetAttribute)(
      preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
      sizeof workspace_bytes));
  // By default, a split product may keep its partial sums in the output's type.
  const std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  check_cublas(CUBLAS(cublasLtMatmulPreferenceSetAttribute)(
      preference.get(), CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions,
      sizeof reductions));
  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  check_cublas(CUBLAS(cublasLtMatmulAlgoGetHeuristic)(library.get(), product.get(), layout.get(),
                                                      layout.get(), layout.get(), layout.get(),
                                                      preference.get(), 1, &choice, &found));
  if (found == 0) throw std::runtime_error("cuBLASLt has no kernel for this type on this GPU");

  return [=, multiply = CUBLAS(cublasLtMatmul), workspace = allocate_on_gpu(workspace_bytes)] {
    const float one = 1;
    const float zero = 0;
    // The library is column-major, where the same memory holds the transposes: (a b)' = b' a'.
    check_cublas(multiply(library.get(), product.get(), &one, b.data, layout.get(), a.data,
                          layout.get(), &zero, out.data, layout.get(), out.data, layout.get(),
                          &choice.algo, workspace.get(), workspace_bytes, stream));
  };
}

}  // namespace infermeter::ops
