// A build without CUDA's headers has this file in place of the cuda/ folder.
#include "base/error.hpp"
#include "device/gpu.hpp"

namespace infermeter {

const GpuSurvey& survey_gpus() {
  static const GpuSurvey survey{
      {}, "this infermeter was built without CUDA's headers; install them and build it again"};
  return survey;
}

std::unique_ptr<Gpu> open_gpu(int /*ordinal*/) { reject("{}", survey_gpus().why_none); }
bool can_trace(std::span<const std::string> /*paths*/) { return false; }

}  // namespace infermeter
