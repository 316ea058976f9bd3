#include "report/tables/load_table.hpp"

#include <algorithm>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "report/bounded_time.hpp"
#include "report/phrases.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

/// The percentiles and verdict of one metric; for the latency, the rates too.
std::string percentile_table(const CaseResult& result, const std::string& name, std::size_t width) {
  const std::string centre = fmt::format("{} {}", name, name_of(judged_statistic(result)));
  const std::string versus = versus_heading(result);
  TextTable table;
  for (const std::string& column :
       std::vector<std::string>{centre, "p95", "p99", "req/s", "goodput", "tokens/s"})
    table.add_column(column);
  table.add_column(versus, TextTable::Align::left);
  for (const ContenderResult& row : result.contenders) {
    table.add_row(row.name);
    const Metric* metric = row.metric(name);
    if (metric == nullptr) {
      if (name == "latency") table.set_remark(describe_absence(row));
      continue;
    }
    table.set(centre, describe_judged_time(result, *metric));
    table.set("p95", describe_time(*metric, "p95", metric->p95));
    if (metric->count >= 100) table.set("p99", describe_time(*metric, "p99", metric->p99));
    if (name == "latency" && row.throughput) table.set("req/s", format_quantity(*row.throughput));
    if (name == "latency" && row.goodput) table.set("goodput", format_quantity(*row.goodput));
    if (name == "latency" && row.tokens_per_second)
      table.set("tokens/s", format_quantity(*row.tokens_per_second));
    if (const Comparison* comparison = comparison_for(result, row.name, name))
      table.set(versus, describe_speedup(*comparison));
  }
  return table.render(width);
}

std::string totals_table(const CaseResult& result, std::size_t width) {
  TextTable table;
  for (const char* name : {"ok", "failed", "unfinished", "wall time", "sum", "mean", "fastest",
                           "slowest", "tokens", "cached", "server memory"})
    table.add_column(name);
  std::string failures;
  for (const ContenderResult& row : result.contenders) {
    if (!row.requests ||
        (row.requests->ok + row.requests->failed == 0 && !row.requests->unfinished))
      continue;
    const Requests& requests = *row.requests;
    table.add_row(row.name);
    table.set("ok", std::to_string(requests.ok));
    table.set("failed", std::to_string(requests.failed));
    if (requests.unfinished) table.set("unfinished", std::to_string(*requests.unfinished));
    table.set("wall time", format_duration(requests.wall_time));
    if (requests.sum && requests.fastest && requests.slowest) {
      table.set("sum", format_duration(*requests.sum));
      table.set("mean", format_duration(*requests.sum / requests.timed()));
      table.set("fastest", format_duration(*requests.fastest));
      table.set("slowest", format_duration(*requests.slowest));
    }
    if (row.output_tokens) table.set("tokens", std::to_string(*row.output_tokens));
    table.set("cached", describe_cached(row));
    if (row.memory && row.memory->server_peak_bytes)
      table.set("server memory", format_bytes(static_cast<double>(*row.memory->server_peak_bytes)));
    for (const FailureCount& failure : requests.failures) {
      failures += wrap(
          "  ",
          fmt::format("{}: {} x {}: {}", row.name, failure.count, failure.cause, failure.message),
          width);
    }
    if (row.error && !row.metrics.empty())
      failures += wrap("  ", row.name + " " + *row.error, width);
  }
  return table.render(width) + failures;
}

}  // namespace

std::string render_load_case(const CaseResult& result, std::size_t width) {
  std::string heading = result.name;
  if (!result.contenders.empty()) {
    const ContenderResult& first = result.contenders[0];
    const bool one_server = std::ranges::all_of(
        result.contenders, [&](auto& row) { return row.target == first.target; });
    heading =
        fmt::format("{}{}  {}", one_server ? first.target + "  " : "", first.backend, heading);
  }
  if (std::ranges::any_of(result.comparisons, [](auto& comparison) { return !comparison.paired; }))
    heading += "  unpaired";
  std::vector<std::string> blocks;
  for (const char* metric : {"latency", "ttft", "tpot", "chunk_gap", "server"})
    blocks.push_back(percentile_table(result, metric, width));
  blocks.push_back(totals_table(result, width));
  std::erase(blocks, "");
  return wrap("", heading, width) + join(blocks, "\n");
}

}  // namespace infermeter
