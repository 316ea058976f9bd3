#include "report/tables/paragraphs.hpp"

#include "base/text.hpp"
#include "report/doubts.hpp"
#include "report/gate_summary.hpp"
#include "report/phrases.hpp"
#include "report/tables/capacity_tables.hpp"
#include "report/tables/layer_tables.hpp"
#include "report/tables/tuning_table.hpp"

namespace infermeter {

Paragraph doubt_lines(std::span<const CaseResult> cases) {
  Paragraph lines;
  for (const std::string& text : explain_doubts(cases)) lines.emplace_back(Line{"  ", text});
  return lines;
}

void add_output_remarks(Paragraph& lines, const CaseResult& one) {
  constexpr std::size_t rows_shown = 3;
  std::vector<const Comparison*> checked;
  std::set<std::string> extents;
  for (const Comparison& comparison : one.comparisons) {
    if (!speaks_for_outputs(comparison)) continue;
    extents.insert(comparison.outputs ? describe_extent(*comparison.outputs) : "");
    if (comparison.outputs && comparison.outputs->calls) checked.push_back(&comparison);
  }
  const bool alike = extents.size() == 1 && std::ranges::none_of(checked, [](auto* comparison) {
                       return comparison->outputs->worst_rows.has_value();
                     });
  if (alike && !checked.empty()) lines.emplace_back(Line{"  ", "outputs: " + *extents.begin()});
  for (const Comparison* comparison : checked) {
    const Agreement& found = *comparison->outputs;
    const std::string& name = comparison->contender;
    if (!alike)
      lines.emplace_back(
          Line{"  ", fmt::format("outputs of {}: {}", name, describe_extent(found))});
    for (std::size_t i = 0; found.worst_rows && i < std::min(rows_shown, found.worst_rows->size());
         ++i) {
      const WorstRow& row = (*found.worst_rows)[i];
      lines.emplace_back(Line{"    ", row.name + ": " + row.reason});
    }
    if (found.accuracy)
      lines.emplace_back(
          Line{"  ", fmt::format("accuracy of {}: {}", name, describe_accuracy(found))});
  }
}

Paragraphs result_paragraphs(const Result& result, Metrics metrics) {
  Paragraphs all;
  const auto add = [&](Paragraphs more) { std::ranges::move(more, std::back_inserter(all)); };
  const auto share_tables = [](const CaseResult& a, const CaseResult& b) {
    return a.kind == b.kind &&
           (a.kind == CaseKind::compare || (a.kind == CaseKind::ops && a.entry == b.entry));
  };
  const CaseResult* previous = nullptr;
  std::vector<const CaseResult*> loads;
  for (const auto cases : group_neighbours(result.cases, share_tables)) {
    const CaseResult& one = cases[0];
    if (one.entry && one.kind != CaseKind::compare &&
        (previous == nullptr || previous->entry != one.entry))
      all.push_back({Line{"== ", *one.entry}});
    previous = &cases.back();
    if (one.kind == CaseKind::ops) {
      add(ops_paragraphs(cases, result.environment, metrics));
    } else if (one.kind == CaseKind::compare) {
      add(compare_paragraphs(cases));
    } else if (one.kind == CaseKind::load) {
      add(load_paragraphs(one, metrics));
      loads.push_back(&one);
      const bool is_last = &one == &result.cases.back() || (&one + 1)->kind != one.kind ||
                           (&one + 1)->entry != one.entry;
      if (is_last) add(sweep_paragraphs(std::exchange(loads, {})));
    } else if (one.kind == CaseKind::soak) {
      all.push_back(soak_paragraph(one, result.environment));
    } else if (!one.contenders.empty()) {
      add(run_paragraphs(one, result.environment, metrics));
      add(layer_paragraphs(one));
      add(tuning_paragraphs(one));
    }
  }
  if (result.contrast) add(contrast_paragraphs(*result.contrast));
  if (const std::string gates = GateSummary(result).log_line(); !gates.empty())
    all.push_back({Line{"", std::string(trim(gates)), Line::IfLong::keep}});
  if (!result.complete) all.push_back({Line{"", partial_notice, Line::IfLong::keep}});
  return all;
}

}  // namespace infermeter
