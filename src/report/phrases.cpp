#include "report/phrases.hpp"

#include <algorithm>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {

std::string describe_agreement(const Agreement& agreement) {
  return agreement.agree ? "agree" : "DIFFER";
}

std::string describe_outputs(const Comparison& comparison) {
  if (comparison.outputs) return describe_agreement(*comparison.outputs);
  return comparison.not_compared ? "unchecked" : "";
}

std::string describe_inputs(const std::vector<TensorInfo>& inputs) {
  if (inputs.size() == 1) return "input " + format_shape(inputs[0].shape);
  constexpr std::size_t most = 4;
  std::vector<std::string> parts;
  for (const TensorInfo& input : inputs) {
    if (parts.size() < most)
      parts.push_back(fmt::format("{} {}", input.name, format_shape(input.shape)));
  }
  if (inputs.size() > most) parts.push_back(fmt::format("{} more", inputs.size() - most));
  return join(parts, ", ");
}

std::string describe_device(const std::string& device, const Environment& environment) {
  const auto gpu = std::ranges::find(environment.gpus, device, &GpuInfo::device);
  if (gpu != environment.gpus.end()) return gpu->name;
  return device == "cpu" ? fmt::format("CPU ({})", environment.cpu.model) : device;
}

std::string describe_telemetry(const Telemetry& gpu) {
  std::vector<std::string> parts;
  const auto add = [&](const std::optional<Spread>& spread, const char* label, const char* unit) {
    if (!spread) return;
    const std::string low = fmt::format("{:.0f}", spread->min);
    const std::string high = fmt::format("{:.0f}", spread->max);
    parts.push_back(fmt::format("{}{} {}", label, low == high ? low : low + "-" + high, unit));
  };
  add(gpu.sm_clock_mhz, "clock ", "MHz");
  add(gpu.memory_clock_mhz, "memory ", "MHz");
  add(gpu.power_watts, "", "W");
  add(gpu.temperature_celsius, "", "°C");
  if (gpu.throttle_reasons)
    parts.emplace_back(gpu.throttle_reasons->empty() ? "not throttled" : "throttled");
  return join(parts, ", ");
}

std::string describe_margin(const Metric& metric) {
  if (!metric.ci95 || (*metric.ci95)[1] <= 0) return {};
  const auto [low, high] = *metric.ci95;
  return fmt::format("{:.1f}%", 100 * (high - low) / (high + low));
}

std::string describe_gpu_busy(const ContenderResult& row) {
  const Metric* kernel = row.metric("kernel");
  const Metric* latency = row.metric("latency");
  if (kernel == nullptr || latency == nullptr || latency->median <= 0) return {};
  return fmt::format("{:.0f}%", 100 * kernel->median / latency->median);
}

std::string describe_ceiling(const Efficiency& efficiency) {
  if (efficiency.in_cache) return "in cache";
  return efficiency.share ? fmt::format("{:.0f}%", 100 * *efficiency.share) : "";
}

std::string describe_rate(const Efficiency& efficiency) {
  if (efficiency.flops_per_second)
    return format_quantity(*efficiency.flops_per_second / 1e12) + " TFLOP/s";
  return efficiency.bytes_per_second ? format_quantity(*efficiency.bytes_per_second / 1e9) + " GB/s"
                                     : "";
}

std::string param_text(const CaseResult& result, const std::string& name) {
  return param(result.params, name);
}

std::vector<std::span<const CaseResult>> group_by_param(std::span<const CaseResult> cases,
                                                        const std::string& name) {
  std::vector<std::span<const CaseResult>> groups;
  for (std::size_t first = 0, end = 1; first < cases.size(); first = end++) {
    while (end < cases.size() && param_text(cases[end], name) == param_text(cases[first], name))
      ++end;
    groups.push_back(cases.subspan(first, end - first));
  }
  return groups;
}

std::string short_kernel_name(std::string name) {
  for (const std::string_view noise :
       {"void ", "(anonymous namespace)::", "at::native::", "std::", "c10::"}) {
    for (auto at = name.find(noise); at != std::string::npos; at = name.find(noise, at)) {
      name.erase(at, noise.size());
    }
  }
  int depth = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '<') ++depth;
    if (name[i] == '>') --depth;
    if (name[i] == '(' && depth == 0 && i > 0) return name.substr(0, i);
  }
  return name;
}

std::string versus_heading(const CaseResult& result) {
  return result.comparisons.empty()
             ? "vs"
             : "vs " + ellipsize(printable(result.comparisons[0].baseline), 30);
}

std::string describe_absence(const ContenderResult& row) {
  return row.status == Status::failed ? "failed: " + row.error.value_or("no reason was saved")
                                      : "not measured";
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(static_cast<std::int64_t>(count)), noun,
                     count == 1 ? "" : "s");
}

std::vector<std::string> metric_names(const ContenderResult& row) {
  std::vector<std::string> names{"latency"};
  for (const auto& entry : row.metrics) {
    if (entry.first != "latency") names.push_back(entry.first);
  }
  return names;
}

}  // namespace infermeter
