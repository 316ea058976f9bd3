#include "device/packages.hpp"

#include "base/units.hpp"
#include "device/gpu.hpp"

namespace infermeter {

int driver_cuda_major() {
  if (survey_gpus().gpus.empty()) return 0;
  const std::string& version = survey_gpus().gpus[0].cuda;
  return static_cast<int>(to_integer(version.substr(0, version.find('.'))).value_or(0));
}

std::string nvidia_requirement(std::string_view package, int cuda_major) {
  // Up to CUDA 12 the major version is in a package's name. The bare names are those of CUDA 13 on.
  return cuda_major == 12 ? fmt::format("{}-cu12", package) : fmt::format("'{}==13.*'", package);
}

}  // namespace infermeter
