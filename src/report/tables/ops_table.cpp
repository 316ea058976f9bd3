#include "report/tables/ops_table.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "report/phrases.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

void add_figures(TextTable& table, const CaseResult& result, const ContenderResult& row) {
  for (const char* name : {"latency", "host", "device", "kernel"}) {
    if (const Metric* metric = row.metric(name))
      table.set(name, format_figure(units::seconds, judged_time(result, *metric)));
  }
  if (const Metric* net = row.metric("kernel_net"))
    table.set("net", format_figure(units::seconds, judged_time(result, *net)));
  if (!row.efficiency) return;
  const Efficiency& efficiency = *row.efficiency;
  table.set("rate", describe_rate(efficiency));
  table.set("ceiling", describe_ceiling(efficiency));
  table.set("bound", efficiency.bound.value_or(""));
  if (efficiency.allocation != "none") table.set("alloc", efficiency.allocation);
}

std::string size_table(std::span<const CaseResult> cases, std::size_t width) {
  using Align = TextTable::Align;
  const bool several = cases[0].contenders.size() > 1;
  TextTable figures;
  for (const char* name : {"latency", "host", "device", "kernel", "net", "rate", "ceiling"})
    figures.add_column(name);
  for (const char* name : {"bound", "alloc"}) figures.add_column(name, Align::left);
  TextTable verdicts;
  for (const char* name : {"against", "latency", "kernel"}) verdicts.add_column(name, Align::left);
  for (const CaseResult& result : cases) {
    for (const ContenderResult& row : result.contenders) {
      const std::string name = param_text(result, "op") + (several ? " " + row.name : "");
      figures.add_row(name);
      if (row.metrics.empty()) figures.set_remark(describe_absence(row));
      add_figures(figures, result, row);
      verdicts.add_row(name);
      for (const char* metric : {"latency", "kernel"}) {
        const Comparison* comparison = comparison_for(result, row.name, metric);
        if (comparison == nullptr) continue;
        verdicts.set("against", comparison->baseline);
        verdicts.set(metric, describe_speedup(*comparison));
      }
    }
  }
  const std::string compared = verdicts.render(width);
  return fmt::format("dim {}\n{}{}{}", printable(param_text(cases[0], "dim")),
                     figures.render(width), compared.empty() ? "" : "\n", compared);
}

std::string ops_heading(std::span<const CaseResult> cases, const Environment& environment,
                        std::size_t width) {
  std::set<std::string> parts;
  std::map<std::string, std::string> ceilings;
  for (const CaseResult& result : cases) {
    if (judged_statistic(result) == Statistic::mean) parts.insert("mean times");
    for (const ContenderResult& row : result.contenders) {
      parts.insert(describe_device(row.device, environment));
      parts.insert(setting(row.settings, "dtype"));
      parts.insert(setting(row.settings, "cache", "warm") + " cache");
      if (!row.efficiency || !row.efficiency->ceiling) continue;
      Efficiency best = *row.efficiency;
      (best.flops ? best.flops_per_second : best.bytes_per_second) = best.ceiling;
      std::string op = param_text(result, "op");
      if (best.flops) op += " " + setting(row.settings, "dtype");
      ceilings[best.flops || op == "h2d" || op == "d2h" ? op : "copy"] = describe_rate(best);
    }
  }
  std::vector<std::string> rates;
  rates.reserve(ceilings.size());
  for (const auto& [op, rate] : ceilings) rates.push_back(fmt::format("{} {}", op, rate));
  return wrap("", join(std::vector(parts.begin(), parts.end()), "  "), width) +
         (rates.empty() ? "" : wrap("ceilings: ", join(rates, ", "), width));
}

}  // namespace

std::string render_ops_cases(std::span<const CaseResult> cases, const Environment& environment,
                             std::size_t width) {
  std::vector<std::string> blocks{ops_heading(cases, environment, width)};
  for (const auto group : group_by_param(cases, "dim")) blocks.push_back(size_table(group, width));
  return join(blocks, "\n");
}

}  // namespace infermeter
