#include "device/cuda/driver.hpp"

#include <array>

#include "base/error.hpp"
#include "device/cuda/nvml.hpp"
#include "device/gpu.hpp"

namespace infermeter {
namespace cuda {
namespace {

const Driver& loaded() {
  static const Driver api;
  return api;
}

int driver_version() {
  int version = 0;
  check(driver().cuDriverGetVersion(&version), "read the driver's version");
  return version;
}

GpuInfo describe(int ordinal) {
  CUdevice device = 0;
  check(driver().cuDeviceGet(&device, ordinal), "find the GPU");
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    check(driver().cuDeviceGetAttribute(&value, which, device), "query the GPU");
    return value;
  };
  std::array<char, 256> name{};
  check(driver().cuDeviceGetName(name.data(), name.size(), device), "query the GPU");
  std::size_t memory = 0;
  check(driver().cuDeviceTotalMem(&memory, device), "query the GPU");

  GpuInfo gpu;
  gpu.device = fmt::format("cuda:{}", ordinal);
  gpu.name = name.data();
  gpu.compute_capability =
      fmt::format("{}.{}", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  gpu.memory_bytes = static_cast<std::int64_t>(memory);
  gpu.l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  gpu.exclusive = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
  gpu.cuda = fmt::format("{}.{}", driver_version() / 1000, driver_version() % 1000 / 10);
  add_limits(ordinal, gpu);
  return gpu;
}

}  // namespace

const Driver& driver() {
  static const CUresult started = loaded().cuInit(0);
  check(started, "start CUDA");
  return loaded();
}

void check(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  loaded().cuGetErrorString(result, &text);
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Cause::memory : Cause::runtime,
       "cannot {}: {} (CUDA error {})", action, text != nullptr ? text : "unknown",
       static_cast<int>(result));
}

std::vector<std::string> versioned_names(const std::string& stem) {
  std::vector<std::string> names;
  for (int major = driver_version() / 1000; major >= 12; --major) {
    names.push_back(fmt::format("{}.so.{}", stem, major));
  }
  return names;
}

}  // namespace cuda

const GpuSurvey& survey_gpus() {
  static const GpuSurvey survey = [] {
    GpuSurvey found{{}, "no NVIDIA driver is installed (libcuda.so.1 was not found)"};
    if (!SharedLibrary::try_open("libcuda.so.1")) return found;
    found.why_none = "the NVIDIA driver sees no GPU";
    try {
      int count = 0;
      cuda::check(cuda::driver().cuDeviceGetCount(&count), "count the GPUs");
      for (int i = 0; i < count; ++i) found.gpus.push_back(cuda::describe(i));
    } catch (const Error& error) {
      found = {{}, error.what()};
    }
    return found;
  }();
  return survey;
}

}  // namespace infermeter
