#include "report/phrases.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/text.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {

std::string describe_agreement(const Agreement& agreement) {
  const std::string rows = describe_rows_agreeing(agreement);
  if (rows.empty()) return agreement.agree ? "agree" : "DIFFER";
  return agreement.agree ? rows : "DIFFER: " + rows;
}

std::string describe_outputs(const Comparison& comparison) {
  if (comparison.outputs) return describe_agreement(*comparison.outputs);
  return comparison.not_compared ? "unchecked" : "";
}

std::string describe_error(std::optional<double> error) {
  return error ? fmt::format("{:.2g}", *error) : "";
}

std::string describe_changes(const Soak& soak) {
  return soak.changed_passes == 0 ? "every result identical"
                                  : fmt::format("{} RESULTS CHANGED", soak.changed_passes);
}

std::string describe_failure(const FailureCount& failure) {
  return fmt::format("{} x {}: {}", failure.count, failure.cause, failure.message);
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

std::vector<std::string> describe_telemetry(const CaseResult& one) {
  std::vector<std::string> lines;
  for (const Telemetry& gpu : one.telemetry) {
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
    if (!parts.empty()) lines.push_back(gpu.device + ": " + join(parts, ", "));
  }
  return lines;
}

std::string describe_rate(const Efficiency& efficiency) {
  if (efficiency.flops_per_second)
    return format_quantity(*efficiency.flops_per_second / 1e12) + " TFLOP/s";
  return efficiency.bytes_per_second ? format_quantity(*efficiency.bytes_per_second / 1e9) + " GB/s"
                                     : "";
}

std::string short_kernel_name(std::string name) {
  for (const std::string_view noise :
       {"void ", "(anonymous namespace)::", "at::native::", "std::", "c10::"})
    name = replace_all(name, noise, "");
  int depth = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '<') ++depth;
    if (name[i] == '>') --depth;
    if (name[i] == '(' && depth == 0 && i > 0) return name.substr(0, i);
  }
  return name;
}

std::string versus_heading(const CaseResult& one) {
  return one.comparisons.empty() ? "vs" : "vs " + one.comparisons[0].baseline;
}

std::string describe_cached_share(std::optional<std::int64_t> cached,
                                  std::optional<std::int64_t> input) {
  const auto all = static_cast<double>(input.value_or(0));
  return cached && all != 0 ? fmt::format("{:.0f}%", 100 * static_cast<double>(*cached) / all) : "";
}

std::string describe_share(std::optional<double> share) {
  return share ? fmt::format("{:g}%", std::floor((1000 * *share) + 1e-6) / 10) : "";
}

std::string_view remark_on_unchecked_answers(const CaseResult& one) {
  const bool unchecked = one.kind == CaseKind::load && !one.comparisons.empty() &&
                         std::ranges::none_of(one.comparisons, [](auto& found) {
                           return found.outputs || found.not_compared;
                         });
  return unchecked ? "The answers were not checked; --check-answers does that." : "";
}

std::string describe_absence(const ContenderResult& row) {
  if (row.status != Status::failed) return "not measured";
  const std::string reason = row.error.value_or("no reason was saved");
  return "failed: " +
         reason.substr(0, compiler_message(row).empty() ? reason.size() : reason.find(":\n"));
}

std::vector<std::string> compiler_message(const ContenderResult& row) {
  const auto start = row.error.value_or("").find(":\n");
  const bool is_kernel = row.backend == "cpp" || row.backend == "cuda";
  if (!is_kernel || start == std::string::npos) return {};
  std::vector<std::string> lines;
  std::istringstream message(row.error->substr(start + 2));
  for (std::string line; std::getline(message, line);) lines.push_back(printable(line));
  return lines;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(static_cast<std::int64_t>(count)), noun,
                     count == 1 ? "" : "s");
}

std::vector<MetricInfo> metrics_of(const ContenderResult& row) {
  std::vector<MetricInfo> metrics{metric_table.front()};
  for (const auto& entry : row.metrics) {
    if (entry.first != "latency") metrics.push_back(metric_info(entry.first));
  }
  return metrics;
}

std::optional<std::int64_t> detail_count(const ContenderResult& row, const std::string& name) {
  if (!row.details || !row.details->contains(name)) return std::nullopt;
  const auto* count = std::get_if<std::int64_t>(&row.details->at(name));
  return count != nullptr ? std::optional(*count) : std::nullopt;
}

std::set<std::string> distinct_values(
    const CaseResult& one, const std::function<std::string(const ContenderResult&)>& get) {
  std::set<std::string> values;
  for (const ContenderResult& row : one.contenders) values.insert(get(row));
  values.erase("");
  return values;
}

std::vector<std::span<const CaseResult>> group_neighbours(std::span<const CaseResult> cases,
                                                          bool (*together)(const CaseResult&,
                                                                           const CaseResult&)) {
  std::vector<std::span<const CaseResult>> groups;
  for (std::size_t first = 0, end = 1; first < cases.size(); first = end++) {
    while (end < cases.size() && together(cases[end - 1], cases[end])) ++end;
    groups.push_back(cases.subspan(first, end - first));
  }
  return groups;
}

bool have_same_size(const CaseResult& a, const CaseResult& b) {
  return param(a.params, "dim") == param(b.params, "dim");
}

}  // namespace infermeter
