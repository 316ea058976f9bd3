#include <algorithm>

#include "base/text.hpp"
#include "report/phrases.hpp"
#include "report/tables/paragraphs.hpp"

namespace infermeter {
namespace {

Table timeline_table(const std::vector<SoakPoint>& timeline) {
  Table table{.columns = {{"time"},
                          {"passes/s"},
                          {"clock"},
                          {"temperature"},
                          {"power"},
                          {"throttled", Align::left}}};
  const auto reading = [](std::optional<double> value, const char* unit) {
    return value ? fmt::format("{:.0f} {}", *value, unit) : "";
  };
  const std::size_t shown = std::min<std::size_t>(timeline.size(), 11);
  for (std::size_t i = 0; i < shown; ++i) {
    const SoakPoint& point =
        timeline[i * (timeline.size() - 1) / std::max<std::size_t>(shown - 1, 1)];
    const auto& reasons = point.throttle_reasons;
    table.add_row({format_duration(point.time), format_quantity(point.throughput),
                   reading(point.sm_clock_mhz, "MHz"), reading(point.temperature_celsius, "°C"),
                   reading(point.power_watts, "W"),
                   !reasons           ? ""
                   : reasons->empty() ? "no"
                                      : join(*reasons, ", ")});
  }
  return table;
}

}  // namespace

Paragraph soak_paragraph(const CaseResult& one, const Environment& environment) {
  Paragraph parts;
  for (const ContenderResult& row : one.contenders) {
    parts.emplace_back(Line{"", fmt::format("{}  {}  {}", one.name, setting(row.settings, "dtype"),
                                            describe_device(row.device, environment))});
    if (row.error) parts.emplace_back(Line{"  failed: ", *row.error});
    if (!row.soak) continue;
    std::vector<std::string> outcome;
    if (row.calls)
      outcome.push_back(
          fmt::format("{} passes in {}", *row.calls, format_duration(one.measuring_time)));
    if (row.soak->slowdown)
      outcome.push_back(
          fmt::format("throughput {:+.1f}% from start to end", -100 * *row.soak->slowdown));
    outcome.push_back(describe_changes(*row.soak));
    parts.insert(parts.end(),
                 {Line{"  ", join(outcome, ", ")}, Line{}, timeline_table(row.soak->timeline)});
  }
  for (const std::string& state : describe_telemetry(one)) parts.emplace_back(Line{"  ", state});
  return parts;
}

}  // namespace infermeter
