#include <algorithm>
#include <cmath>

#include "plan/contenders.hpp"
#include "report/phrases.hpp"
#include "report/tables/columns.hpp"
#include "report/tables/paragraphs.hpp"

namespace infermeter {
namespace {

constexpr std::size_t kernels_shown = 3;

std::set<std::string> precisions(const CaseResult& one) {
  return distinct_values(one, [](auto& row) { return row.precision.value_or(""); });
}

std::string run_heading(const CaseResult& one, const Environment& environment) {
  std::vector<std::string> parts;
  const auto targets = distinct_values(one, [](auto& row) { return short_name(row.target); });
  if (targets.size() == 1) parts.push_back(*targets.begin());
  for (const auto& entry : one.contenders.front().settings) {
    const auto has_it = [&](const ContenderResult& row) {
      return setting(row.settings, entry.first) == entry.second;
    };
    if (entry.first != "dtype" && std::ranges::all_of(one.contenders, has_it)) {
      parts.push_back(entry.first + "=" + entry.second);
    }
  }
  const auto fed =
      std::ranges::find_if(one.contenders, [](auto& row) { return !row.inputs.empty(); });
  if (fed != one.contenders.end()) parts.push_back(describe_inputs(fed->inputs));
  if (fed == one.contenders.end() && one.name != "default") parts.push_back(one.name);
  if (const auto all = precisions(one); all.size() == 1) parts.push_back(*all.begin());
  if (const auto all = distinct_values(one, &ContenderResult::device); all.size() == 1)
    parts.push_back(describe_device(*all.begin(), environment));
  if (one.timing) parts.emplace_back(name_of(*one.timing));
  if (one.idle) parts.push_back(fmt::format("after {} idle", format_duration(*one.idle)));
  return join(parts, "  ");
}

Table level_table(const CaseResult& one) {
  using namespace columns;
  return tabulate("", rows_of(one),
                  {name, level.headed(name_of(judged_statistic(one))), margin, p95, throughput,
                   gpu_busy, speedup.headed(versus_heading(one)), outputs},
                  absence);
}

void add_remarks(Paragraph& lines, const CaseResult& one) {
  std::ranges::move(doubt_lines({&one, 1}), std::back_inserter(lines));
  // A result that was saved without doubts has only the time to go by.
  std::set<std::string> told;
  for (const Comparison& comparison : one.comparisons) {
    if (comparison.doubt || !comparison.time_to_settle) continue;
    if (!told.insert(comparison.contender).second) continue;
    const double seconds = std::ceil(comparison.time_to_settle->count());
    const std::string outlook =
        seconds > 3600
            ? "is too close to the threshold to settle within an hour."
            : fmt::format("needs about {:.0f} s of measuring to settle (--max-time, --ci-width).",
                          seconds);
    lines.emplace_back(Line{"  ", comparison.contender + " " + outlook});
  }
  if (!std::ranges::all_of(one.comparisons, &Comparison::paired))
    lines.emplace_back(
        Line{"  ", "unpaired: the contenders were not interleaved.", Line::IfLong::keep});
  for (const ContenderResult& row : one.contenders) {
    if (!row.placement || row.placement->size() < 2) continue;
    std::vector<std::string> parts;
    for (const auto& [provider, operators] : *row.placement) {
      std::int64_t nodes = 0;
      for (const auto& entry : operators) nodes += entry.second;
      parts.push_back(fmt::format("{} on {}", nodes, provider));
    }
    lines.emplace_back(Line{"  ", fmt::format("nodes of {}: {}", row.name, join(parts, ", "))});
  }
}

Table spread_table(const CaseResult& one) {
  using namespace columns;
  const auto calls = [](const Row& row) {
    return format_count(row.contender->calls.value_or(row.figures()->count));
  };
  // The table above has the judged statistic, so this one has the other.
  const Column& other = judged_statistic(one) == Statistic::mean ? median : mean;
  return tabulate("", rows_of(one, is_measured),
                  {name, other, deviation, min, p90, p99, max, {"calls", calls}});
}

/// Gives the time that conversions took in this run.
std::string conversion_cell(const columns::Row& row) {
  const auto& steps = row.contender->conversions;
  if (!steps) return {};
  Seconds spent{};
  for (const Conversion& step : *steps) spent += step.cached ? Seconds{} : step.time;
  return std::ranges::all_of(*steps, &Conversion::cached) ? "cached" : format_duration(spent);
}

Table cost_table(const CaseResult& one, std::span<const columns::Row> rows) {
  using namespace columns;
  const auto error = [](const Row& row) {
    const Comparison* comparison = row.comparison();
    return comparison != nullptr && comparison->outputs
               ? describe_error(comparison->outputs->rel_l2)
               : "";
  };
  return tabulate("", rows,
                  {name,
                   place.only_if(distinct_values(one, &ContenderResult::device).size() > 1),
                   precision.only_if(precisions(one).size() > 1),
                   {"conversion", conversion_cell},
                   load_time,
                   first_call,
                   host_memory,
                   {"output error", error}});
}

Table other_levels_table(std::span<const columns::Row> rows, Metrics metrics) {
  using namespace columns;
  const auto kernels = [](const Row& row) {
    return row.contender->kernels ? fmt::format("{:.5g}", row.contender->kernels->count) : "";
  };
  std::vector<Column> shown{name};
  for (const MetricInfo& metric : metrics.subspan(1)) shown.push_back(level.of(metric));
  shown.insert(shown.end(), {{"kernels", kernels}, gpu_memory, tensor_memory});
  return tabulate("", rows, shown);
}

Table engine_table(std::vector<columns::Row> rows) {
  using namespace columns;
  std::erase_if(rows, [](const Row& row) { return !detail_count(*row.contender, "engine_bytes"); });
  std::vector<Column> shown{name};
  for (const std::string part : {"engine", "weights", "activations", "buffers"}) {
    shown.push_back({part, [part](const Row& row) {
                       const auto bytes = detail_count(*row.contender, part + "_bytes");
                       return bytes ? format_bytes(static_cast<double>(*bytes)) : "";
                     }});
  }
  return tabulate("", rows, shown);
}

/// The lines are neither wrapped nor joined, since the compiler points at columns.
Paragraph compiler_messages(const CaseResult& one) {
  Paragraph lines;
  std::set<std::vector<std::string>> shown;
  for (const ContenderResult& row : one.contenders) {
    const std::vector<std::string> message = compiler_message(row);
    if (message.empty() || !shown.insert(message).second) continue;
    lines.emplace_back(Line{"  ", fmt::format("the compiler, on {}:", row.name)});
    for (const std::string& line : message) lines.emplace_back(Line{"", line, Line::IfLong::keep});
  }
  return lines;
}

Paragraph gpu_activity(const CaseResult& one) {
  Paragraph lines;
  for (const ContenderResult& row : one.contenders) {
    if (!row.kernels || row.kernels->top.empty()) continue;
    lines.emplace_back(Line{"  ", "top kernels of " + row.name});
    const std::span top(row.kernels->top);
    for (const KernelUse& use : top.first(std::min(kernels_shown, top.size()))) {
      const std::string text = fmt::format("{:>9} {:>4.4g}x  {}", format_duration(use.time),
                                           use.launches, short_kernel_name(use.name));
      lines.emplace_back(Line{"  ", text, Line::IfLong::cut});
    }
  }
  for (const std::string& state : describe_telemetry(one)) lines.emplace_back(Line{"  ", state});
  return lines;
}

}  // namespace

Paragraphs run_paragraphs(const CaseResult& one, const Environment& environment, Metrics metrics) {
  Paragraph answer{Line{"", run_heading(one, environment)}, level_table(one)};
  add_output_remarks(answer, one);
  add_remarks(answer, one);
  const auto rows = columns::rows_of(one, columns::is_measured);
  return {answer,
          compiler_messages(one),
          {columns::tabulate("", rows,
                             {columns::name, columns::rate, columns::ceiling.headed("of ceiling"),
                              columns::bound})},
          {spread_table(one)},
          {cost_table(one, rows)},
          {other_levels_table(rows, metrics)},
          {columns::verdict_table(rows, columns::name, metrics.subspan(1))},
          {engine_table(rows)},
          gpu_activity(one)};
}

}  // namespace infermeter
