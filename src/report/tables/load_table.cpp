#include <algorithm>

#include "report/phrases.hpp"
#include "report/tables/capacity_tables.hpp"
#include "report/tables/columns.hpp"
#include "report/tables/document_tables.hpp"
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
    if (!first.inputs.empty()) text += "  " + describe_inputs(first.inputs);
  }
  if (one.metric && !is_capacity_search(one)) text += "  judged on " + *one.metric;
  if (one.slo) text += "  " + describe_objectives(one);
  return std::ranges::all_of(one.comparisons, &Comparison::paired) ? text : text + "  unpaired";
}

Table load_metric_table(const CaseResult& one, const MetricInfo& metric) {
  using namespace columns;
  const bool first = metric.is_latency();
  const Statistic statistic = judged_statistic(one);
  std::vector<Row> rows = rows_of(one);
  for (Row& row : rows) row.metric = metric;
  if (metric.is_rate() || metric.is_energy())
    return tabulate(
        "", rows, {name, level.headed(metric.label), margin, speedup.headed(versus_heading(one))});
  return tabulate("", rows,
                  {name, level.headed(fmt::format("{} {}", metric.label, name_of(statistic))),
                   median.only_if(percentile_of(statistic).has_value()),
                   p95.only_if(statistic != Statistic::p95),
                   p99.where(has_enough_for_p99).only_if(statistic != Statistic::p99),
                   throughput.headed("req/s").only_if(first), item_rate.only_if(first),
                   goodput.only_if(first), attainment.only_if(first), token_rate.only_if(first),
                   speedup.headed(versus_heading(one)), outputs.only_if(first)},
                  first ? absence : Cell());
}

/// Gives the tokens of an average request, in a case that asked for lengths or has no others.
columns::Column tokens_each(const char* heading,
                            std::optional<std::int64_t> ContenderResult::* field) {
  return {heading, [field](const columns::Row& row) -> std::string {
            const ContenderResult& own = *row.contender;
            const bool asked = std::ranges::any_of(
                std::array{"input_tokens", "output_tokens", "shared_prefix", "speed"},
                [&](const char* name) { return row.one->params.contains(name); });
            if (!(own.*field) || own.requests->ok == 0 || (!asked && own.output_tokens)) return {};
            return format_quantity(static_cast<double>(*(own.*field)) /
                                   static_cast<double>(own.requests->ok));
          }};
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
  Paragraph totals{tabulate(
      "", rows,
      {name, ok, failed, unfinished, wall_time, sum, average.where(has_mean), fastest, slowest,
       tokens_out.headed("tokens"), tokens_each("in", &ContenderResult::input_tokens),
       tokens_each("out", &ContenderResult::output_tokens), cached, server_memory})};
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
  using namespace columns;
  const bool searched = is_capacity_search(one);
  Paragraphs all{{Line{"", load_heading(one)},
                  searched ? capacity_table(one) : load_metric_table(one, metrics.front())}};
  add_output_remarks(all[0], one);
  if (const std::string_view remark = remark_on_unchecked_answers(one); !remark.empty())
    all[0].emplace_back(Line{"  ", std::string(remark)});
  if (searched) {
    const MetricInfo ttft = metric_info("ttft");
    all.push_back(
        {Line{"  ", "in the blocks around each capacity:"},
         tabulate("", rows_of(one, is_measured),
                  {name, median.headed("latency"), p95, median.of(ttft), p95.of(ttft).headed("p95"),
                   median.of(metric_info("tpot")), attainment, token_rate})});
    if (rows_of(one, is_measured).empty()) all.pop_back();
  }
  for (const MetricInfo& metric : searched ? Metrics{} : metrics.subspan(1))
    all.push_back({load_metric_table(one, metric)});
  all.push_back(doubt_lines({&one, 1}));
  constexpr std::int64_t turns_shown = 8;
  all.push_back({turn_table(one, turns_shown)});
  all.push_back({server_metrics_table(one)});
  all.push_back(
      {tabulate("", rows_of(one), {name, load_time.headed("start-up"), host_memory, gpu_memory})});
  all.push_back(request_totals(one));
  return all;
}

Paragraphs sweep_paragraphs(std::span<const CaseResult* const> cases) {
  Paragraphs all;
  if (Table table = sweep_table(cases); !table.rows.empty())
    all.push_back({Line{"", "across the loads"}, std::move(table)});
  if (const std::string best = state_best_load(cases); !best.empty())
    all.push_back({Line{"", best}});
  return all;
}

}  // namespace infermeter
