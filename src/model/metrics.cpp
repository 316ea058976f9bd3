#include "model/metrics.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/units.hpp"
#include "model/result.hpp"

namespace infermeter {

MetricInfo metric_info(std::string_view name) {
  const auto* found = std::ranges::find(metric_table, name, &MetricInfo::name);
  return found != metric_table.end() ? *found
                                     : MetricInfo{name, units::seconds, Better::lower, name};
}

std::string format_figure(const Unit& unit, double value) {
  if (unit.kind == Unit::Kind::time) return format_duration(Seconds{value});
  if (unit.kind == Unit::Kind::energy) {
    const auto* scale = std::ranges::find_if(
        energy_scales, [&](auto& one) { return value >= 0.9995 * one.second; });
    const auto [symbol, joules] = scale != energy_scales.end() ? *scale : energy_scales.back();
    return fmt::format("{} {}", format_quantity(value / joules), symbol);
  }
  if (unit.kind == Unit::Kind::size) return format_bytes(value);
  if (unit.kind == Unit::Kind::share) return fmt::format("{:.3g}%", 100 * value);
  return fmt::format("{}{}{}", format_quantity(value), unit.symbol.empty() ? "" : " ", unit.symbol);
}

std::optional<double> gpu_busy_share(const ContenderResult& row) {
  const Metric* kernel = row.metric("kernel");
  const Metric* latency = row.metric("latency");
  if (kernel == nullptr || latency == nullptr || latency->median <= 0) return std::nullopt;
  return kernel->median / latency->median;
}

}  // namespace infermeter
