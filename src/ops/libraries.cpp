#include "ops/libraries.hpp"

#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "device/packages.hpp"
#include "sys/files.hpp"
#include "sys/installation.hpp"
#include "sys/library.hpp"

namespace infermeter::ops {
namespace {

std::string module_path(bool for_gpu) {
  return installation().folder + (for_gpu ? "/libcuda_kernels.so" : "/libcpu_kernels.so");
}

Blas load_cublas(std::span<const std::string> paths) {
  std::vector<std::string> names{"libcublasLt.so.13", "libcublasLt.so.12"};
  // A library cannot run on a driver of an earlier major version.
  if (driver_cuda_major() == 12) names.erase(names.begin());
  const auto library = open_nvidia_library(names, paths);
  if (!library)
    fail(Cause::runtime, "matmul needs cuBLASLt; run `pip install {}`",
         nvidia_requirement("nvidia-cublas"));
  return {[library](const char* name) { return library->address(name); },
          fmt::format("cuBLASLt {}", library->get<std::size_t()>("cublasLtGetVersion")())};
}

Blas describe_openblas(const SharedLibrary& library, const std::string& prefix,
                       const std::string& suffix) {
  const BlasLookup lookup = [=](const char* name) {
    return library.address((prefix + name + suffix).c_str());
  };
  return {lookup, reinterpret_cast<const char* (*)()>(lookup("openblas_get_config"))()};
}

Blas load_openblas(std::span<const std::string> paths) {
  // By default its threads spin for tens of milliseconds after a product, into the next case.
  ::setenv("OPENBLAS_THREAD_TIMEOUT", "20", 0);
  // NumPy's copy comes first: it is usually the newer, and an old one misjudges new processors.
  for (const std::string& path : paths) {
    for (const std::string& file :
         files_starting_with(path + "/numpy.libs", "libscipy_openblas64_")) {
      if (const auto library = SharedLibrary::try_open(file))
        return describe_openblas(*library, "scipy_", "64_");
    }
  }
  if (const auto library = SharedLibrary::try_open("libopenblas.so.0"))
    return describe_openblas(*library, "", "");
  fail(Cause::runtime,
       "matmul needs OpenBLAS; run `pip install numpy` or `apt install libopenblas0`");
}

}  // namespace

bool has_gpu_kernels() {
  std::error_code ignored;
  return std::filesystem::exists(module_path(true), ignored);
}

std::unique_ptr<Kernels> load_kernels(bool for_gpu, const KernelOptions& options) {
  const SharedLibrary module(module_path(for_gpu));
  return std::unique_ptr<Kernels>(
      module.get<decltype(infermeter_make_kernels)>("infermeter_make_kernels")(&options));
}

Blas load_blas(bool for_gpu, std::span<const std::string> paths) {
  return for_gpu ? load_cublas(paths) : load_openblas(paths);
}

}  // namespace infermeter::ops
