#include "app/devices.hpp"

#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "device/gpu.hpp"

namespace infermeter {

DeviceChoice read_device(const std::string& text, const std::string& what) {
  const std::string name = lower(text);
  if (name == "auto" || name == "cpu") return {name == "auto", std::nullopt};
  std::optional<std::int64_t> ordinal;
  if (name == "cuda") ordinal = 0;
  if (name.starts_with("cuda:")) ordinal = to_integer(name.substr(5));
  if (!ordinal || *ordinal < 0) reject_value(what, text, "is not auto, cpu, cuda or cuda:N");
  return {false,
          static_cast<int>(std::min<std::int64_t>(*ordinal, std::numeric_limits<int>::max()))};
}

DeviceChoice require_device(const std::string& text, const std::string& what) {
  const DeviceChoice choice = read_device(text, what);
  if (!choice.gpu) return choice;
  const GpuSurvey& survey = survey_gpus();
  if (survey.gpus.empty())
    reject("{} {}: there is no CUDA GPU to use: {}", what, text, survey.why_none);
  if (*choice.gpu >= std::ssize(survey.gpus))
    reject("{} {}: there is no such GPU; the last is cuda:{}", what, text, survey.gpus.size() - 1);
  return choice;
}

std::string device_name(std::optional<int> gpu) {
  return gpu ? fmt::format("cuda:{}", *gpu) : "cpu";
}

bool is_exclusive(std::optional<int> gpu) {
  return gpu && survey_gpus().gpus.at(static_cast<std::size_t>(*gpu)).exclusive;
}

}  // namespace infermeter
