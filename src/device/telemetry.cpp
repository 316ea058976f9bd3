#include "device/telemetry.hpp"

#include <algorithm>

#include "stats/distribution.hpp"

namespace infermeter {

void TelemetryLog::add(const GpuSample& sample, std::int64_t own_processes) {
  auto& others = samples_.emplace_back(sample).processes;
  if (others) others = std::max<std::int64_t>(0, *others - own_processes);
}

Telemetry TelemetryLog::summarize(std::string device) const {
  const auto spread = [&](std::optional<double> GpuSample::* field) -> std::optional<Spread> {
    std::vector<double> values;
    for (const GpuSample& sample : samples_) {
      if (const auto value = sample.*field) values.push_back(*value);
    }
    if (values.empty()) return std::nullopt;
    return spread_of(std::move(values));
  };
  Telemetry telemetry;
  telemetry.device = std::move(device);
  telemetry.sm_clock_mhz = spread(&GpuSample::sm_clock_mhz);
  telemetry.memory_clock_mhz = spread(&GpuSample::memory_clock_mhz);
  telemetry.power_watts = spread(&GpuSample::power_watts);
  telemetry.temperature_celsius = spread(&GpuSample::temperature_celsius);
  std::set<std::string> reasons;
  for (const GpuSample& sample : samples_) {
    telemetry.other_processes = std::max(telemetry.other_processes, sample.processes);
    if (!sample.throttle_reasons) continue;
    reasons.insert(sample.throttle_reasons->begin(), sample.throttle_reasons->end());
    telemetry.throttle_reasons.emplace(reasons.begin(), reasons.end());
  }
  return telemetry;
}

}  // namespace infermeter
