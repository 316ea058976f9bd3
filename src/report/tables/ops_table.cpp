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

}  // namespace

Paragraphs ops_paragraphs(std::span<const CaseResult> cases, const Environment& environment,
                          Metrics metrics) {
  Paragraphs all{ops_heading(cases, environment)};
  for (const auto size : group_neighbours(cases, have_same_size)) add_size(all, size, metrics);
  return all;
}

}  // namespace infermeter
