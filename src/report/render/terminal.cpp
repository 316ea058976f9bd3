#include "report/render/terminal.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "report/gate_summary.hpp"
#include "report/render/terminal_text.hpp"
#include "report/sources.hpp"
#include "report/tables/compare_table.hpp"
#include "report/tables/load_table.hpp"
#include "report/tables/model_table.hpp"
#include "report/tables/ops_table.hpp"
#include "report/tables/soak_table.hpp"

namespace infermeter {

std::string render_tables(const Result& result, std::size_t width) {
  std::vector<std::string> blocks;
  const std::span<const CaseResult> cases = result.cases;
  for (std::size_t first = 0, end = 1; first < cases.size(); first = end++) {
    const CaseResult& one = cases[first];
    if (one.entry && one.kind != CaseKind::compare &&
        (first == 0 || cases[first - 1].entry != one.entry))
      blocks.push_back(wrap("== ", *one.entry, width));
    if (one.kind == CaseKind::ops) {
      while (end < cases.size() && cases[end].kind == CaseKind::ops &&
             cases[end].entry == one.entry)
        ++end;
      blocks.push_back(
          render_ops_cases(cases.subspan(first, end - first), result.environment, width));
    } else if (one.kind == CaseKind::compare) {
      while (end < cases.size() && cases[end].kind == CaseKind::compare) ++end;
      blocks.push_back(render_compare_cases(cases.subspan(first, end - first), width));
    } else if (one.kind == CaseKind::load) {
      blocks.push_back(render_load_case(one, width));
    } else if (one.kind == CaseKind::soak) {
      blocks.push_back(render_soak_case(one, result.environment, width));
    } else if (!one.contenders.empty()) {
      blocks.push_back(render_model_case(one, result.environment, width));
    }
  }
  if (result.contrast) blocks.push_back(render_contrast(*result.contrast, width));
  blocks.push_back(GateSummary(result).log_line());
  std::erase(blocks, "");
  if (!result.complete) blocks.emplace_back("This result is partial: the run did not finish.\n");
  return join(blocks, "\n");
}

std::string render_warnings(const Result& result, std::size_t width) {
  std::string text;
  for (const auto& [warning, cases] : gather_warnings(result, true))
    text += wrap("note: ",
                 fmt::format("{}{}{} [{}]", cases, cases.empty() ? "" : ": ", warning->message,
                             warning->code.word()),
                 width);
  return text;
}

}  // namespace infermeter
