#include "device/cuda/nvml.hpp"

#include <nvml.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "device/cuda/driver.hpp"
#include "device/telemetry.hpp"

namespace infermeter {
namespace cuda {
namespace {

struct Nvml {
  SharedLibrary library{"libnvidia-ml.so.1"};

  INFERMETER_IMPORT(nvmlInit);
  INFERMETER_IMPORT(nvmlSystemGetDriverVersion);
  INFERMETER_IMPORT(nvmlDeviceGetHandleByPciBusId);
  INFERMETER_IMPORT(nvmlDeviceGetClockInfo);
  INFERMETER_IMPORT(nvmlDeviceGetMaxClockInfo);
  INFERMETER_IMPORT(nvmlDeviceGetPowerUsage);
  INFERMETER_IMPORT(nvmlDeviceGetTotalEnergyConsumption);
  INFERMETER_IMPORT(nvmlDeviceGetFieldValues);
  INFERMETER_IMPORT(nvmlDeviceGetEnforcedPowerLimit);
  INFERMETER_IMPORT(nvmlDeviceGetComputeRunningProcesses);
  INFERMETER_IMPORT(nvmlDeviceGetGraphicsRunningProcesses);
  // These go by their old names, which every driver exports and new headers mark as deprecated.
  using GetTemperature = nvmlReturn_t(nvmlDevice_t, nvmlTemperatureSensors_t, unsigned*);
  using GetReasons = nvmlReturn_t(nvmlDevice_t, unsigned long long*);
  GetTemperature* temperature = library.get<GetTemperature>("nvmlDeviceGetTemperature");
  GetReasons* throttle_reasons =
      library.get<GetReasons>("nvmlDeviceGetCurrentClocksThrottleReasons");
};

struct Card {
  using Processes = std::vector<nvmlProcessInfo_t>;

  const Nvml* api;
  nvmlDevice_t device;

  template <class Function, class... Args>
  [[nodiscard]] std::optional<double> read(Function* Nvml::* function, double scale,
                                           Args... args) const {
    unsigned value = 0;
    if ((api->*function)(device, args..., &value) != NVML_SUCCESS) return std::nullopt;
    return value * scale;
  }

  /// From Ampere on, the plain reading is an average over the last second, and so of earlier cases.
  [[nodiscard]] std::optional<double> power() const {
    nvmlFieldValue_t field{};
    field.fieldId = NVML_FI_DEV_POWER_INSTANT;
    if (api->nvmlDeviceGetFieldValues(device, 1, &field) == NVML_SUCCESS &&
        field.nvmlReturn == NVML_SUCCESS && field.valueType == NVML_VALUE_TYPE_UNSIGNED_INT)
      return field.value.uiVal * 1e-3;
    return read(&Nvml::nvmlDeviceGetPowerUsage, 1e-3);
  }

  /// Returns the processes that compute on the card, and those that only draw.
  [[nodiscard]] std::optional<Processes> processes() const {
    auto all = list(api->nvmlDeviceGetComputeRunningProcesses);
    if (!all) return std::nullopt;
    for (const auto& drawing :
         list(api->nvmlDeviceGetGraphicsRunningProcesses).value_or(Processes{})) {
      if (std::ranges::count(*all, drawing.pid, &nvmlProcessInfo_t::pid) == 0)
        all->push_back(drawing);
    }
    return all;
  }

  template <class Function>
  [[nodiscard]] std::optional<Processes> list(Function* function) const {
    Processes found(512);
    auto count = static_cast<unsigned>(found.size());
    if (function(device, &count, found.data()) != NVML_SUCCESS) return std::nullopt;
    found.resize(count);
    return found;
  }
};

/// NVML numbers the cards without regard to CUDA_VISIBLE_DEVICES, so they are matched by bus.
std::optional<Card> find_card(int ordinal) {
  static const std::optional<Nvml> api = []() -> std::optional<Nvml> {
    try {
      Nvml loaded;
      if (loaded.nvmlInit() == NVML_SUCCESS) return loaded;
      return std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }();
  CUdevice device = 0;
  std::array<char, 32> bus{};
  nvmlDevice_t handle{};
  if (!api || driver().cuDeviceGet(&device, ordinal) != CUDA_SUCCESS ||
      driver().cuDeviceGetPCIBusId(bus.data(), bus.size(), device) != CUDA_SUCCESS ||
      api->nvmlDeviceGetHandleByPciBusId(bus.data(), &handle) != NVML_SUCCESS) {
    return std::nullopt;
  }
  return Card{&*api, handle};
}

/// Being idle, and clocks that someone set, are not throttling.
std::vector<std::string> name_reasons(unsigned long long mask) {
  static constexpr std::array<std::pair<unsigned long long, const char*>, 8> names{{
      {nvmlClocksEventReasonSwPowerCap, "power cap"},
      {nvmlClocksThrottleReasonHwSlowdown, "hardware slowdown"},
      {nvmlClocksEventReasonSyncBoost, "sync boost"},
      {nvmlClocksEventReasonSwThermalSlowdown, "software thermal"},
      {nvmlClocksThrottleReasonHwThermalSlowdown, "hardware thermal"},
      {nvmlClocksThrottleReasonHwPowerBrakeSlowdown, "power brake"},
      // Only recent headers name these.
      {0x200, "board limit"},
      {0x400, "reliability"},
  }};
  std::vector<std::string> reasons;
  for (const auto& [bit, name] : names) {
    if ((mask & bit) != 0) reasons.emplace_back(name);
  }
  return reasons;
}

}  // namespace

void add_limits(int ordinal, GpuInfo& gpu) {
  const auto card = find_card(ordinal);
  if (!card) return;
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version{};
  if (card->api->nvmlSystemGetDriverVersion(version.data(), version.size()) == NVML_SUCCESS) {
    gpu.driver = version.data();
  }
  gpu.max_sm_clock_mhz = card->read(&Nvml::nvmlDeviceGetMaxClockInfo, 1, NVML_CLOCK_SM);
  gpu.max_memory_clock_mhz = card->read(&Nvml::nvmlDeviceGetMaxClockInfo, 1, NVML_CLOCK_MEM);
  gpu.power_limit_watts = card->read(&Nvml::nvmlDeviceGetEnforcedPowerLimit, 1e-3);
}

}  // namespace cuda

GpuSample sample_gpu(int ordinal) {
  using cuda::Nvml;
  GpuSample sample;
  const auto card = cuda::find_card(ordinal);
  if (!card) return sample;
  sample.sm_clock_mhz = card->read(&Nvml::nvmlDeviceGetClockInfo, 1, NVML_CLOCK_SM);
  if (unsigned long long mask = 0;
      card->api->throttle_reasons(card->device, &mask) == NVML_SUCCESS) {
    sample.throttle_reasons = cuda::name_reasons(mask);
  }
  sample.memory_clock_mhz = card->read(&Nvml::nvmlDeviceGetClockInfo, 1, NVML_CLOCK_MEM);
  sample.power_watts = card->power();
  sample.temperature_celsius = card->read(&Nvml::temperature, 1, NVML_TEMPERATURE_GPU);
  if (const auto processes = card->processes()) sample.processes = std::ssize(*processes);
  return sample;
}

std::optional<double> gpu_energy(int ordinal) {
  const auto card = cuda::find_card(ordinal);
  unsigned long long millijoules = 0;
  if (!card ||
      card->api->nvmlDeviceGetTotalEnergyConsumption(card->device, &millijoules) != NVML_SUCCESS)
    return std::nullopt;
  return static_cast<double>(millijoules) / 1e3;
}

std::map<std::uint32_t, std::int64_t> gpu_memory_by_process(int ordinal) {
  std::map<std::uint32_t, std::int64_t> memory;
  const auto card = cuda::find_card(ordinal);
  const auto processes = card ? card->processes() : std::nullopt;
  if (!processes) return memory;
  for (const nvmlProcessInfo_t& process : *processes) {
    const auto bytes = static_cast<std::int64_t>(process.usedGpuMemory);
    if (bytes > 0) memory[process.pid] = bytes;  // NVML gives -1 for "not available".
  }
  return memory;
}

}  // namespace infermeter
