#include "report/tables/compare_table.hpp"

#include <algorithm>
#include <map>

#include "base/spelling.hpp"
#include "report/phrases.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

std::int64_t count_among_details(const ContenderResult& row, const std::string& name) {
  if (!row.details || !row.details->contains(name)) return 0;
  const auto* count = std::get_if<std::int64_t>(&row.details->at(name));
  return count != nullptr ? *count : 0;
}

/// "3", or "2 (1 left out)".
std::string describe_runs(const ContenderResult& row) {
  const std::int64_t left_out = count_among_details(row, "runs_left_out");
  return std::to_string(count_among_details(row, "runs")) +
         (left_out > 0 ? fmt::format(" ({} left out)", left_out) : "");
}

std::string describe_centre(const ContenderResult& row, const Comparison& comparison) {
  const bool by_means = comparison.statistic == Statistic::mean;
  if (const Metric* metric = row.metric(comparison.metric))
    return format_figure(units::seconds, by_means ? metric->mean : metric->median);
  return row.averages && by_means ? format_figure(units::seconds, row.averages->mean) : "";
}

std::string why_not_compared(const CaseResult& result) {
  std::vector<std::string> reasons;
  for (const ContenderResult& row : result.contenders) {
    if (row.status == Status::ok) continue;
    reasons.push_back(row.name + (row.error ? " failed: " + *row.error : " was not measured"));
  }
  return reasons.empty() ? "not compared" : join(reasons, "; ");
}

TextTable empty_compare_table() {
  TextTable table;
  for (const char* name : {"before", "after", "runs"}) table.add_column(name);
  table.add_column("after vs before", TextTable::Align::left);
  return table;
}

std::string side_list(const char* title, const std::vector<std::string>& names, std::size_t width) {
  std::string text = names.empty() ? "" : fmt::format("{}\n", title);
  for (const std::string& name : names) text += wrap("  ", name, width);
  return text;
}

}  // namespace

std::string render_compare_cases(std::span<const CaseResult> cases, std::size_t width) {
  // Means and medians never share a table, so that each figure is under its own name.
  std::vector<std::string> titles;
  std::map<std::string, TextTable> tables;
  std::vector<std::string> failures;
  for (const CaseResult& result : cases) {
    if (result.comparisons.empty() || result.contenders.size() != 2) {
      failures.push_back(result.name + ": " + why_not_compared(result));
      continue;
    }
    const ContenderResult& before = result.contenders[0];
    const ContenderResult& after = result.contenders[1];
    for (const Comparison& comparison : result.comparisons) {
      const std::string title =
          fmt::format("{} {}, unpaired", name_of(comparison.statistic), comparison.metric);
      const auto [place, fresh] = tables.try_emplace(title, empty_compare_table());
      if (fresh) titles.push_back(title);
      TextTable& table = place->second;
      table.add_row(result.name);
      table.set("before", describe_centre(before, comparison));
      table.set("after", describe_centre(after, comparison));
      table.set("runs", describe_runs(before) + ", " + describe_runs(after));
      table.set("after vs before", describe_speedup(comparison));
    }
  }
  std::vector<std::string> blocks;
  for (const std::string& title : titles)
    blocks.push_back(wrap("", title, width) + tables.at(title).render(width));
  if (!failures.empty()) blocks.push_back(side_list("not compared", failures, width));
  return join(blocks, "\n");
}

std::string render_contrast(const Contrast& contrast, std::size_t width) {
  std::vector<std::string> changes;
  for (const Difference& difference : contrast.environment) {
    changes.push_back(
        fmt::format("{}: {} -> {}", difference.what, difference.before, difference.after));
  }
  std::vector<std::string> blocks{side_list("only before", contrast.only_before, width),
                                  side_list("only after", contrast.only_after, width),
                                  side_list("what differs in the environment", changes, width)};
  std::erase(blocks, "");
  return join(blocks, "\n");
}

}  // namespace infermeter
