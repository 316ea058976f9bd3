#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/result.hpp"

namespace infermeter {

/// This is a GPU's state at one moment. What the driver does not report is absent.
struct GpuSample {
  std::optional<double> sm_clock_mhz;
  std::optional<double> memory_clock_mhz;
  std::optional<double> power_watts;
  std::optional<double> temperature_celsius;
  std::optional<std::vector<std::string>> throttle_reasons;
  std::optional<std::int64_t> processes;
};

[[nodiscard]] GpuSample sample_gpu(int ordinal);

/// Returns the joules that a GPU has used since its driver was loaded, if it counts them.
[[nodiscard]] std::optional<double> gpu_energy(int ordinal);

/// Returns the memory that each process holds on a GPU, by the driver's number for it. In a
/// container that need not be the number that the process has for itself.
[[nodiscard]] std::map<std::uint32_t, std::int64_t> gpu_memory_by_process(int ordinal);

/// This gathers one GPU's samples over a case.
class TelemetryLog {
 public:
  /// `own_processes` of the sample's processes are ours.
  void add(const GpuSample& sample, std::int64_t own_processes);
  [[nodiscard]] Telemetry summarize(std::string device) const;

 private:
  std::vector<GpuSample> samples_;
};

}  // namespace infermeter
