#include <algorithm>
#include <map>

#include "report/phrases.hpp"
#include "report/render/terminal.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

std::string cost_cell(const Metric* metric) {
  return metric == nullptr ? "n/a" : fmt::format("{:.5f} us", metric->median * 1e6);
}

std::string cost_box(std::span<const CaseResult> cases, std::size_t contender) {
  static const std::map<std::string, std::string> row_names{{"rand_pinned", "init_a"},
                                                            {"rand_device", "init_b"},
                                                            {"alloc_pinned", "empty_c"},
                                                            {"h2d", "H2D"},
                                                            {"silu", "silu"},
                                                            {"sigmoid", "sigmoid"},
                                                            {"matmul", "matmul"},
                                                            {"normalize", "norm"},
                                                            {"d2h", "D2H"}};
  const auto line = [](std::string_view name, std::string_view cpu, std::string_view gpu) {
    return fmt::format("|{:>20}|{:>19}|{:>19}|\n", name, cpu, gpu);
  };
  const std::string rule = fmt::format("+{:-<60}+\n", "");
  std::string title = "Avg Cost for dim " + printable(param(cases[0].params, "dim"));
  if (cases[0].contenders.size() > 1)
    title += fmt::format(" ({})", printable(cases[0].contenders.at(contender).name));
  std::string text = fmt::format("{0}|{1:^60}|\n{0}{2}{0}", rule, title,
                                 line("function name", "CPU cost", "GPU cost"));
  for (const CaseResult& result : cases) {
    const auto name = row_names.find(param(result.params, "op"));
    if (name == row_names.end() || result.kind != CaseKind::ops) continue;
    const auto found = std::ranges::find(result.contenders, cases[0].contenders[contender].name,
                                         &ContenderResult::name);
    if (found == result.contenders.end()) continue;
    const ContenderResult& row = *found;
    text += line(name->second, cost_cell(row.metric(row.device == "cpu" ? "latency" : "host")),
                 cost_cell(row.metric("kernel")));
  }
  return text + rule + "\n";
}

}  // namespace

/// Writes the log of `op_costs.py`: a boxed table for each size, under that script's row names.
std::string render_op_costs(Sources sources) {
  std::string text;
  bool any = false;
  for (const Source& source : sources) {
    text += source_heading(sources, source);
    for (const auto size : group_neighbours(source.result->cases, have_same_size)) {
      if (size[0].kind != CaseKind::ops || size[0].contenders.empty()) continue;
      any = true;
      for (std::size_t i = 0; i < size[0].contenders.size(); ++i) text += cost_box(size, i);
    }
  }
  if (!any) reject("op-costs holds single operations of `infermeter ops`, and there are none here");
  return text;
}

}  // namespace infermeter
