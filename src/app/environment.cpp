#include "app/environment.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.hpp"
#include "device/gpu.hpp"
#include "device/host.hpp"

namespace infermeter {

const char* version() { return INFERMETER_VERSION; }

Result begin_result(bool with_gpus) {
  Result result;
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> text{};
  result.started.assign(text.data(),
                        std::strftime(text.data(), text.size(), "%FT%TZ", ::gmtime_r(&now, &utc)));
  result.environment.infermeter = version();
  result.environment.os = describe_os();
  result.environment.cpu = describe_cpu();
  if (with_gpus) result.environment.gpus = survey_gpus().gpus;
  return result;
}

void note_runtime(Environment& environment, const std::string& runtime,
                  const std::string& version) {
  std::string& known = environment.runtimes[runtime];
  for (const std::string& one : split(version, ',')) {
    if (std::ranges::count(split(known, ','), one) == 0) known += (known.empty() ? "" : ", ") + one;
  }
}

}  // namespace infermeter
