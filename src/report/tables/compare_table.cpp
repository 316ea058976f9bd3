#include <algorithm>

#include "report/phrases.hpp"
#include "report/tables/columns.hpp"
#include "report/tables/paragraphs.hpp"

namespace infermeter {
namespace {

/// Gives "3", or "2 (1 left out)".
std::string describe_runs(const ContenderResult& row) {
  const std::int64_t left_out = detail_count(row, "runs_left_out").value_or(0);
  return std::to_string(detail_count(row, "runs").value_or(0)) +
         (left_out > 0 ? fmt::format(" ({} left out)", left_out) : "");
}

std::string compared_level(const CaseResult& one, const ContenderResult& row,
                           const Comparison& comparison) {
  const columns::Column& level =
      comparison.statistic == Statistic::mean ? columns::mean : columns::median;
  return level.cell({&one, &row, metric_info(comparison.metric)});
}

std::string why_not_compared(const CaseResult& one) {
  std::vector<std::string> reasons;
  for (const ContenderResult& row : one.contenders) {
    if (row.status == Status::ok) continue;
    reasons.push_back(row.name + (row.error ? " failed: " + *row.error : " was not measured"));
  }
  return reasons.empty() ? "not compared" : join(reasons, "; ");
}

Paragraph titled_list(const char* title, const std::vector<std::string>& items) {
  if (items.empty()) return {};
  Paragraph lines{Line{"", title, Line::IfLong::keep}};
  for (const std::string& item : items) lines.emplace_back(Line{"  ", item});
  return lines;
}

}  // namespace

Paragraphs compare_paragraphs(std::span<const CaseResult> cases) {
  std::vector<Table> tables;
  std::vector<std::string> failures;
  for (const CaseResult& one : cases) {
    if (one.comparisons.empty() || one.contenders.size() != 2) {
      failures.push_back(one.name + ": " + why_not_compared(one));
      continue;
    }
    const ContenderResult& before = one.contenders[0];
    const ContenderResult& after = one.contenders[1];
    for (const Comparison& comparison : one.comparisons) {
      // Means and medians never share a table, so that each figure is under its own name.
      const std::string title =
          fmt::format("{} {}, unpaired", name_of(comparison.statistic), comparison.metric);
      auto table = std::ranges::find(tables, title, &Table::title);
      if (table == tables.end()) {
        const std::string versus = after.name + " vs " + before.name;
        table = tables.insert(
            table,
            {title, {{"case"}, {before.name}, {after.name}, {"runs"}, {versus, Align::left}}});
      }
      table->add_row({one.name, compared_level(one, before, comparison),
                      compared_level(one, after, comparison),
                      describe_runs(before) + ", " + describe_runs(after),
                      describe_speedup(comparison)});
    }
  }
  Paragraphs all;
  for (const Table& table : tables) all.push_back({Line{"", table.title}, table});
  all.push_back(doubt_lines(cases));
  all.push_back(titled_list("not compared", failures));
  return all;
}

Paragraphs contrast_paragraphs(const Contrast& contrast) {
  std::vector<std::string> changes;
  for (const auto& [what, before, after] : contrast.environment)
    changes.push_back(fmt::format("{}: {} -> {}", what, before, after));
  return {titled_list("only before", contrast.only_before),
          titled_list("only after", contrast.only_after),
          titled_list("what differs in the environment", changes)};
}

}  // namespace infermeter
