#include <algorithm>

#include "base/text.hpp"
#include "report/exports/exports.hpp"
#include "report/gate_summary.hpp"
#include "report/phrases.hpp"
#include "report/render/markup.hpp"
#include "report/tables/case_sheets.hpp"
#include "report/tables/result_sheets.hpp"

namespace infermeter {
namespace {

std::string folded(std::string_view summary, const std::string& body) {
  return fmt::format("<details><summary>{}</summary>\n\n{}</details>\n\n", summary, body);
}

std::string markdown_table(const Sheet& sheet) {
  const auto columns = sheet.columns();
  if (columns.empty()) return {};
  const auto line = [&](auto cell_of) {
    std::string text = "|";
    for (const Sheet::Column* column : columns) text += " " + cell_of(*column) + " |";
    return text + '\n';
  };
  std::string text =
      line([](auto& column) { return escape_markdown(column.heading); }) +
      line([](auto& column) { return std::string(column.numeric() ? "---:" : "---"); });
  for (std::size_t i = 0; i < sheet.rows(); ++i)
    text += line([&](auto& column) { return escape_markdown(column.cells[i]); });
  text += '\n';
  constexpr std::size_t most_in_view = 40;
  if (sheet.rows() > most_in_view) text = folded(counted(sheet.rows(), "row"), text);
  return (sheet.title().empty() ? "" : "**" + sheet.title() + "**\n\n") + text;
}

/// The verdicts on other metrics than latency, which the main table leaves out.
Sheet further_verdicts(const CaseGroup& group) {
  Sheet sheet("Other metrics", {"case", "contender", "metric", "speed-up"});
  for (const CaseResult* one : group.cases) {
    for (const Comparison& comparison : one->comparisons) {
      if (comparison.metric == "latency") continue;
      sheet.add_row();
      if (group.cases.size() > 1) sheet.set("case", one->name);
      sheet.set("contender", comparison.contender);
      sheet.set("metric", comparison.metric);
      sheet.set("speed-up", describe_speedup(comparison));
    }
  }
  return sheet;
}

std::string markdown_gates(const Result& result) {
  const GateSummary summary(result);
  const std::span<const CaseGate> all = summary.all();
  if (all.empty()) return {};
  const std::span<const CaseGate> passed = summary.with(Outcome::pass);
  std::string text = "**" + summary.sentence() + "**\n\n" +
                     markdown_table(gate_sheet(all.first(all.size() - passed.size())));
  if (!passed.empty()) text += folded("Passed", markdown_table(gate_sheet(passed)));
  return text;
}

std::string markdown_provenance(const Result& result) {
  std::string text;
  for (const auto& [name, value] : environment_facts(result))
    text += fmt::format("- {}: {}\n", escape_markdown(name), escape_markdown(value));
  const std::string command = command_text(result);
  std::string fence = "```";
  while (contains(command, fence)) fence += fence;
  if (!command.empty()) text += fmt::format("\n{0}sh\n{1}\n{0}\n", fence, command);
  return folded("Environment and command", text + '\n');
}

std::string markdown_result(const Result& result) {
  std::string text = "### " + escape_markdown(state_answer(result)) + "\n\n";
  for (const std::string& caveat : state_caveats(result)) text += "> **" + caveat + "**\n\n";
  text += markdown_gates(result);
  const std::vector<CaseGroup> groups = group_cases(result);
  for (const CaseGroup& group : groups) {
    if (groups.size() > 1 || !group.entry.empty())
      text +=
          "#### " + escape_markdown(group.entry.empty() ? group.kind.word() : group.entry) + "\n\n";
    if (group.cases.size() == 1) text += escape_markdown(case_title(*group.cases[0])) + "\n\n";
    text += markdown_table(answer_sheet(group.cases)) + markdown_table(further_verdicts(group)) +
            markdown_table(failure_sheet(group.cases));
  }
  if (result.contrast) {
    text += markdown_table(contrast_sheet(*result.contrast)) +
            markdown_table(unmatched_sheet(*result.contrast));
  }
  const std::vector<SharedWarning> warnings = gather_warnings(result);
  std::string notes;
  for (const auto& [warning, cases] : warnings) {
    notes += "- " +
             escape_markdown(fmt::format("{}{}{} ({})", cases, cases.empty() ? "" : ": ",
                                         warning->message, warning->code.word())) +
             '\n';
  }
  if (warnings.size() > 5) {
    text += folded(counted(warnings.size(), "warning"), notes + '\n');
  } else if (!warnings.empty()) {
    text += "**Warnings**\n\n" + notes + '\n';
  }
  return text + markdown_provenance(result);
}

}  // namespace

std::string render_markdown(Sources sources) {
  std::string text;
  for (const Source& source : sources) {
    if (sources.size() > 1) text += "## " + escape_markdown(source.label) + "\n\n";
    text += markdown_result(*source.result);
  }
  if (text.ends_with("\n\n")) text.pop_back();
  return text;
}

}  // namespace infermeter
