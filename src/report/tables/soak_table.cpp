#include "report/tables/soak_table.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "report/phrases.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

std::string timeline_table(const std::vector<SoakPoint>& timeline, std::size_t width) {
  TextTable table;
  for (const char* name : {"passes/s", "clock", "temperature", "power"}) table.add_column(name);
  table.add_column("throttled", TextTable::Align::left);
  const std::size_t shown = std::min<std::size_t>(timeline.size(), 11);
  for (std::size_t i = 0; i < shown; ++i) {
    const SoakPoint& point =
        timeline[i * (timeline.size() - 1) / std::max<std::size_t>(shown - 1, 1)];
    table.add_row(format_duration(point.time));
    table.set("passes/s", format_quantity(point.throughput));
    if (point.sm_clock_mhz) table.set("clock", fmt::format("{:.0f} MHz", *point.sm_clock_mhz));
    if (point.temperature_celsius)
      table.set("temperature", fmt::format("{:.0f} °C", *point.temperature_celsius));
    if (point.power_watts) table.set("power", fmt::format("{:.0f} W", *point.power_watts));
    if (point.throttle_reasons)
      table.set("throttled",
                point.throttle_reasons->empty() ? "no" : join(*point.throttle_reasons, ", "));
  }
  return table.render(width);
}

}  // namespace

std::string render_soak_case(const CaseResult& result, const Environment& environment,
                             std::size_t width) {
  std::string text;
  for (const ContenderResult& row : result.contenders) {
    text += wrap("",
                 fmt::format("{}  {}  {}", result.name, setting(row.settings, "dtype"),
                             describe_device(row.device, environment)),
                 width);
    if (row.error) text += wrap("  failed: ", *row.error, width);
    if (!row.soak) continue;
    std::vector<std::string> outcome;
    if (row.calls)
      outcome.push_back(
          fmt::format("{} passes in {}", *row.calls, format_duration(result.measuring_time)));
    if (row.soak->slowdown)
      outcome.push_back(
          fmt::format("throughput {:+.1f}% from start to end", -100 * *row.soak->slowdown));
    outcome.push_back(row.soak->changed_passes == 0
                          ? "every result identical"
                          : fmt::format("{} RESULTS CHANGED", row.soak->changed_passes));
    text +=
        wrap("  ", join(outcome, ", "), width) + "\n" + timeline_table(row.soak->timeline, width);
  }
  for (const Telemetry& gpu : result.telemetry)
    text += wrap("  ", gpu.device + ": " + describe_telemetry(gpu), width);
  return text;
}

}  // namespace infermeter
