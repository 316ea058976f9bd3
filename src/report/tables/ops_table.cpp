#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "report/phrases.hpp"
#include "report/tables/columns.hpp"
#include "report/tables/paragraphs.hpp"

namespace infermeter {
namespace {

void add_size(Paragraphs& all, std::span<const CaseResult> cases, Metrics metrics) {
  using namespace columns;
  std::vector<Row> rows;
  for (const CaseResult& one : cases) std::ranges::copy(rows_of(one), std::back_inserter(rows));
  const bool several = cases[0].contenders.size() > 1;
  const Column operation{"operation", [&](const Row& row) {
                           return param(row.one->params, "op") +
                                  (several ? " " + row.contender->name : "");
                         }};
  const auto allocation = [](const Row& row) {
    const auto& efficiency = row.contender->efficiency;
    return efficiency && efficiency->allocation != "none" ? efficiency->allocation : "";
  };
  std::vector<Column> shown{operation};
  for (const MetricInfo& metric : metrics) shown.push_back(level.of(metric));
  shown.insert(shown.end(), {rate, ceiling, bound, {"alloc", allocation, Align::left}});
  all.push_back({Line{"dim ", param(cases[0].params, "dim"), Line::IfLong::keep},
                 tabulate("", rows, shown, absence)});
  all.push_back({verdict_table(rows, operation, metrics)});
}

Paragraph ops_heading(std::span<const CaseResult> cases, const Environment& environment) {
  std::set<std::string> parts;
  std::map<std::string, std::string> ceilings;
  for (const CaseResult& one : cases) {
    if (judged_statistic(one) == Statistic::mean) parts.insert("mean times");
    for (const ContenderResult& row : one.contenders) {
      parts.insert(describe_device(row.device, environment));
      parts.insert(setting(row.settings, "dtype"));
      parts.insert(setting(row.settings, "cache", "warm") + " cache");
      if (!row.efficiency || !row.efficiency->ceiling) continue;
      Efficiency best = *row.efficiency;
      (best.flops ? best.flops_per_second : best.bytes_per_second) = best.ceiling;
      std::string op = param(one.params, "op");
      if (best.flops) op += " " + setting(row.settings, "dtype");
      ceilings[best.flops || op == "h2d" || op == "d2h" ? op : "copy"] = describe_rate(best);
    }
  }
  std::vector<std::string> rates;
  for (const auto& [op, rate] : ceilings) rates.push_back(fmt::format("{} {}", op, rate));
  Paragraph lines{Line{"", join(std::vector(parts.begin(), parts.end()), "  ")}};
  if (!rates.empty()) lines.emplace_back(Line{"ceilings: ", join(rates, ", ")});
  return lines;
}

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

Paragraphs ops_paragraphs(std::span<const CaseResult> cases, const Environment& environment,
                          Metrics metrics) {
  Paragraphs all{ops_heading(cases, environment)};
  for (const auto size : group_neighbours(cases, have_same_size)) add_size(all, size, metrics);
  all.push_back(doubt_lines(cases));
  return all;
}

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
