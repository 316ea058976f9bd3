#include <algorithm>

#include "report/phrases.hpp"
#include "report/tables/columns.hpp"
#include "report/tables/paragraphs.hpp"

namespace infermeter {
namespace {

std::string load_heading(const CaseResult& one) {
  std::string text = one.name;
  if (!one.contenders.empty()) {
    const ContenderResult& first = one.contenders[0];
    const bool one_server =
        std::ranges::all_of(one.contenders, [&](auto& row) { return row.target == first.target; });
    text = fmt::format("{}{}  {}", one_server ? first.target + "  " : "", first.backend, text);
  }
  return std::ranges::all_of(one.comparisons, &Comparison::paired) ? text : text + "  unpaired";
}

Table load_metric_table(const CaseResult& one, const MetricInfo& metric) {
  using namespace columns;
  const bool first = metric.is_latency();
  const std::string heading = fmt::format("{} {}", metric.label, name_of(judged_statistic(one)));
  std::vector<Row> rows = rows_of(one);
  for (Row& row : rows) row.metric = metric;
  return tabulate("", rows,
                  {name, level.headed(heading), p95, p99.where(has_enough_for_p99),
                   throughput.headed("req/s").only_if(first), goodput.only_if(first),
                   token_rate.only_if(first), speedup.headed(versus_heading(one))},
                  first ? absence : Cell());
}

Paragraph request_totals(const CaseResult& one) {
  using namespace columns;
  const std::vector<Row> rows = rows_of(one, has_requests);
  const auto has_sum = [](const Row& row) { return row.contender->requests->sum.has_value(); };
  const auto has_mean = [&](const Row& row) {
    return has_sum(row) && !row.contender->requests->unfinished;
  };
  const Column average{
      "mean", [](const Row& row) {
        return format_duration(*row.contender->requests->sum / row.contender->requests->timed());
      }};
  Paragraph totals{
      tabulate("", rows,
               {name, ok, failed, unfinished, wall_time, sum, average.where(has_mean), fastest,
                slowest, tokens_out.headed("tokens"), cached, server_memory})};
  for (const Row& row : rows) {
    const ContenderResult& contender = *row.contender;
    for (const FailureCount& failure : contender.requests->failures)
      totals.emplace_back(Line{"  ", contender.name + ": " + describe_failure(failure)});
    if (contender.error && !contender.metrics.empty())
      totals.emplace_back(Line{"  ", contender.name + " " + *contender.error});
  }
  return totals;
}

}  // namespace

Paragraphs load_paragraphs(const CaseResult& one, Metrics metrics) {
  Paragraphs all{{Line{"", load_heading(one)}, load_metric_table(one, metrics.front())}};
  for (const MetricInfo& metric : metrics.subspan(1))
    all.push_back({load_metric_table(one, metric)});
  all.push_back(doubt_lines({&one, 1}));
  all.push_back(request_totals(one));
  return all;
}

}  // namespace infermeter
