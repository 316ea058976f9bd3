#include <set>

#include "base/text.hpp"
#include "report/answer.hpp"
#include "report/doubts.hpp"
#include "report/phrases.hpp"
#include "report/render/layouts.hpp"
#include "report/render/markup.hpp"
#include "report/tables/document_tables.hpp"
#include "report/tables/layer_tables.hpp"
#include "report/tables/tuning_table.hpp"

namespace infermeter {
namespace {

/// The fence is longer than any run of backticks in the text, so the text cannot end it.
std::string code_block(std::string_view language, const std::string& text) {
  std::string fence = "```";
  while (contains(text, fence)) fence += fence;
  return fmt::format("{0}{1}\n{2}\n{0}\n", fence, language, text);
}

std::string markdown_compiler_messages(std::span<const CaseResult* const> cases) {
  std::string text;
  std::set<std::vector<std::string>> shown;
  for (const CaseResult* one : cases) {
    for (const ContenderResult& row : one->contenders) {
      const std::vector<std::string> lines = compiler_message(row);
      if (lines.empty() || !shown.insert(lines).second) continue;
      text += fmt::format("The compiler, on {}:\n\n{}\n", escape_markdown(row.name),
                          code_block("text", join(lines, "\n")));
    }
  }
  return text;
}

std::string markdown_gates(const Result& result) {
  const GateSummary summary(result);
  const std::span<const CaseGate> all = summary.all();
  if (all.empty()) return {};
  const std::span<const CaseGate> passed = summary.with(Outcome::pass);
  std::string text = "**" + summary.sentence() + "**\n\n" +
                     markdown_layout(gate_table(all.first(all.size() - passed.size())));
  if (!passed.empty()) text += fold_markdown("Passed", markdown_layout(gate_table(passed)));
  return text;
}

std::string markdown_provenance(const Result& result) {
  std::string text;
  for (const auto& [name, value] : environment_facts(result))
    text += fmt::format("- {}: {}\n", escape_markdown(name), escape_markdown(value));
  const std::string command = command_text(result);
  if (!command.empty()) text += '\n' + code_block("sh", command);
  return fold_markdown("Environment and command", text + '\n');
}

std::string markdown_paragraphs(const Paragraphs& paragraphs) {
  std::string text;
  for (const Paragraph& paragraph : paragraphs) {
    for (const auto& part : paragraph) {
      const Line* line = std::get_if<Line>(&part);
      text += line != nullptr ? escape_markdown(line->text) + "\n\n"
                              : markdown_layout(std::get<Table>(part));
    }
  }
  return text;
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
    text += markdown_layout(answer_table(group.cases)) +
            markdown_layout(other_verdicts_table(group.cases));
    for (const std::string& doubt : explain_doubts(group.cases))
      text += escape_markdown(doubt) + "\n\n";
    text += markdown_layout(extent_table(group.cases)) +
            markdown_layout(worst_rows_table(group.cases)) +
            markdown_layout(failure_table(group.cases)) + markdown_compiler_messages(group.cases);
    for (const CaseResult* one : group.cases) {
      const std::string more = markdown_paragraphs(layer_paragraphs(*one)) +
                               (one->tuning ? markdown_layout(candidate_table(*one->tuning)) : "");
      if (!more.empty() && group.cases.size() > 1)
        text += "**" + escape_markdown(one->name) + "**\n\n";
      text += more;
    }
  }
  if (result.contrast) {
    text += markdown_layout(contrast_table(*result.contrast)) +
            markdown_layout(unmatched_table(*result.contrast));
  }
  const std::vector<SharedWarning> warnings = gather_warnings(result);
  std::string notes;
  for (const SharedWarning& shared : warnings)
    notes +=
        "- " + escape_markdown(shared.sentence() + " (" + shared.warning->code.word() + ")") + '\n';
  if (warnings.size() > 5) {
    text += fold_markdown(counted(warnings.size(), "warning"), notes + '\n');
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
