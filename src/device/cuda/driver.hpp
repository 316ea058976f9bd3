#pragma once

#include <cuda.h>

#include <string>
#include <vector>

#include "sys/library.hpp"

namespace infermeter::cuda {

/// This is the driver's API. Unlike the runtime's, it works with a driver older than our headers.
struct Driver {
  SharedLibrary library{"libcuda.so.1"};

  INFERMETER_IMPORT(cuInit);
  INFERMETER_IMPORT(cuDriverGetVersion);
  INFERMETER_IMPORT(cuGetErrorString);
  INFERMETER_IMPORT(cuDeviceGet);
  INFERMETER_IMPORT(cuDeviceGetCount);
  INFERMETER_IMPORT(cuDeviceGetName);
  INFERMETER_IMPORT(cuDeviceGetAttribute);
  INFERMETER_IMPORT(cuDeviceGetPCIBusId);
  INFERMETER_IMPORT(cuDeviceTotalMem);
  INFERMETER_IMPORT(cuDevicePrimaryCtxRetain);
  INFERMETER_IMPORT(cuDevicePrimaryCtxRelease);
  INFERMETER_IMPORT(cuCtxSetCurrent);
  INFERMETER_IMPORT(cuCtxSynchronize);
  INFERMETER_IMPORT(cuStreamCreate);
  INFERMETER_IMPORT(cuStreamDestroy);
  INFERMETER_IMPORT(cuStreamBeginCapture);
  INFERMETER_IMPORT(cuStreamEndCapture);
  INFERMETER_IMPORT(cuGraphGetNodes);
  INFERMETER_IMPORT(cuGraphInstantiateWithFlags);
  INFERMETER_IMPORT(cuGraphLaunch);
  INFERMETER_IMPORT(cuGraphDestroy);
  INFERMETER_IMPORT(cuGraphExecDestroy);
  INFERMETER_IMPORT(cuEventCreate);
  INFERMETER_IMPORT(cuEventDestroy);
  INFERMETER_IMPORT(cuEventRecord);
  INFERMETER_IMPORT(cuEventSynchronize);
  INFERMETER_IMPORT(cuMemGetInfo);
  INFERMETER_IMPORT(cuMemAlloc);
  INFERMETER_IMPORT(cuMemFree);
  INFERMETER_IMPORT(cuMemHostAlloc);
  INFERMETER_IMPORT(cuMemFreeHost);
  INFERMETER_IMPORT(cuMemcpyAsync);
  INFERMETER_IMPORT(cuMemsetD8Async);
  INFERMETER_IMPORT(cuCtxResetPersistingL2Cache);
  INFERMETER_IMPORT(cuModuleLoadData);
  INFERMETER_IMPORT(cuModuleUnload);
  INFERMETER_IMPORT(cuModuleGetFunction);
  INFERMETER_IMPORT(cuLaunchKernel);
  // This goes by its first name, since the header's second version needs a driver for CUDA 12.8.
  decltype(::cuEventElapsedTime)* elapsed_time =
      library.get<decltype(::cuEventElapsedTime)>("cuEventElapsedTime");
};

/// Loads and initialises the driver, or fails with the reason.
[[nodiscard]] const Driver& driver();

/// Fails with the driver's words; `action` completes "cannot ...".
void check(CUresult result, const char* action);

/// Returns `stem`.so.N for each CUDA major version that the driver supports, newest first.
[[nodiscard]] std::vector<std::string> versioned_names(const std::string& stem);

}  // namespace infermeter::cuda
