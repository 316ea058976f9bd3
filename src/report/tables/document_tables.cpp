#include "report/tables/document_tables.hpp"

#include <algorithm>

#include "report/phrases.hpp"
#include "report/sources.hpp"
#include "report/tables/capacity_tables.hpp"
#include "report/tables/columns.hpp"

namespace infermeter {
namespace {

std::string speedup_or_baseline(const columns::Row& row) {
  if (const Comparison* comparison = comparison_for(*row.one, row.contender->name))
    return describe_speedup(*comparison);
  const auto uses =
      std::ranges::count(row.one->comparisons, row.contender->name, &Comparison::baseline);
  return uses > 0 ? "baseline" : "";
}

std::string note_cell(const columns::Row& row) {
  const ContenderResult& contender = *row.contender;
  if (contender.status == Status::failed ||
      (contender.metrics.empty() && !contender.averages && !contender.capacity))
    return describe_absence(contender);
  if (contender.soak && contender.soak->changed_passes > 0)
    return describe_changes(*contender.soak);
  return contender.status == Status::interrupted ? "unfinished" : "";
}

std::string_view throughput_heading(const ContenderResult& row) {
  return row.requests ? "req/s" : row.soak ? "passes/s" : "items/s";
}

/// Lists the settings that the contender's name does not already show.
std::string settings_cell(const columns::Row& row) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : row.contender->settings) {
    std::string pair = key + "=" + value;
    if (!contains(" " + row.contender->name + " ", " " + pair + " "))
      pairs.push_back(std::move(pair));
  }
  return join(pairs, " ");
}

}  // namespace

Table answer_table(std::span<const CaseResult* const> cases, std::span<const MetricInfo> metrics) {
  using namespace columns;
  const auto is_operation = [](const Row& row) {
    return row.contender->efficiency && row.one->kind != CaseKind::run;
  };
  std::vector<Column> shown{
      Column{"case", [](const Row& row) { return case_title(*row.one); }}.only_if(cases.size() > 1),
      name,
      Column{"capacity, req/s", [](const Row& row) { return describe_capacity(*row.contender); }}};
  for (const Statistic statistic :
       {Statistic::median, Statistic::mean, Statistic::p90, Statistic::p99}) {
    shown.push_back(level.headed(name_of(statistic)).where([=](const Row& row) {
      return judged_statistic(*row.one) == statistic;
    }));
  }
  const bool one_aim = std::ranges::all_of(
      cases, [&](auto* one) { return one->metric && one->metric == cases[0]->metric; });
  const std::string aim = one_aim && !cases.empty() ? " in " + judged_metric(*cases[0]) : "";
  shown.insert(shown.end(), {margin, {"speed-up" + aim, speedup_or_baseline}, outputs, p95});
  for (const MetricInfo& metric : metrics.subspan(1)) {
    if (metric.is_main()) shown.push_back(level.of(metric));
    // An operation is judged on a part of its call too, where a model has "GPU busy".
    if (metric.is_time() && !metric.is_main() && metric.judged)
      shown.push_back(level.of(metric).where(is_operation));
  }
  for (const std::string_view heading : {"items/s", "req/s", "passes/s"}) {
    shown.push_back(throughput.headed(heading).where([=](const Row& row) {
      return !is_operation(row) && throughput_heading(*row.contender) == heading;
    }));
  }
  shown.insert(shown.end(),
               {goodput, attainment, token_rate, rate, ceiling.headed("of ceiling"), bound,
                gpu_busy.where(std::not_fn(is_operation)), Column{"note", note_cell}});
  // A search overloads a server on purpose, so its latencies would mislead beside its capacity.
  for (Column& column : shown) {
    const std::array<std::string, 6> of_a_search{
        "case", name.heading, "capacity, req/s", "speed-up" + aim, outputs.heading, "note"};
    if (std::ranges::count(of_a_search, column.heading) == 0)
      column = column.where([](const Row& row) { return !row.contender->capacity; });
  }
  std::vector<Row> rows;
  for (const CaseResult* one : cases) std::ranges::copy(rows_of(*one), std::back_inserter(rows));
  return tabulate("", rows, shown);
}

Table other_verdicts_table(std::span<const CaseResult* const> cases) {
  Table table{"Other metrics", {{"case"}, {"contender"}, {"metric"}, {"speed-up"}}};
  for (const CaseResult* one : cases) {
    for (const Comparison& comparison : one->comparisons) {
      if (comparison.metric == judged_metric(*one)) continue;
      table.add_row({cases.size() > 1 ? one->name : "", comparison.contender, comparison.metric,
                     describe_speedup(comparison)});
    }
  }
  return table;
}

Table failure_table(std::span<const CaseResult* const> cases) {
  Table table{"Failed requests",
              {{"case"}, {"contender"}, {"count"}, {"cause"}, {"first message"}}};
  for (const CaseResult* one : cases) {
    for (const ContenderResult& row : one->contenders) {
      if (!row.requests) continue;
      for (const FailureCount& failure : row.requests->failures) {
        table.add_row({cases.size() > 1 ? one->name : "", row.name, format_count(failure.count),
                       failure.cause, failure.message});
      }
    }
  }
  return table;
}

Table percentile_table(const CaseResult& one) {
  using namespace columns;
  std::vector<Row> rows;
  for (const ContenderResult& contender : one.contenders) {
    for (const MetricInfo& metric : metrics_of(contender)) {
      const Row row{&one, &contender, metric};
      if ((is_measured(row) && !metric.is_rate()) || contender.averages) rows.push_back(row);
    }
  }
  const auto metric = [](const Row& row) { return std::string(row.metric.name); };
  const auto samples = [](const Row& row) {
    return format_count(is_measured(row) ? row.figures()->count : row.contender->averages->count);
  };
  return tabulate("Percentiles", rows,
                  {name, Column{"metric", metric}, Column{"samples", samples}, mean, deviation, min,
                   median, p90, p95, p99.where(has_enough_for_p99), max});
}

Table agreement_table(const CaseResult& one) {
  Table table{"Output agreement",
              {{"contender"},
               {"against"},
               {"outputs"},
               {"relative error"},
               {"tolerance"},
               {"largest error"},
               {"cosine"},
               {"reason"}}};
  for (const ContenderResult& row : one.contenders) {
    const auto add = [&](const std::string& against, const Agreement& found) {
      table.add_row({row.name, against, describe_agreement(found), describe_error(found.rel_l2),
                     found.rule.value_or("close") == "close" ? describe_error(found.tolerance) : "",
                     describe_error(found.max_abs),
                     found.cosine ? fmt::format("{:.6f}", *found.cosine) : "",
                     found.reason.value_or("")});
    };
    const Comparison* comparison = checked_comparison(one, row.name);
    if (comparison != nullptr && comparison->outputs)
      add(comparison->baseline, *comparison->outputs);
    if (row.check) add("float64 reference", *row.check);
  }
  return table;
}

Table extent_table(std::span<const CaseResult* const> cases) {
  Table table{"What was checked",
              {{"case"}, {"contender"}, {"checked"}, {"accuracy"}, {"worst element"}}};
  for (const CaseResult* one : cases) {
    for (const Comparison& comparison : one->comparisons) {
      const std::optional<Agreement>& found = comparison.outputs;
      if (!speaks_for_outputs(comparison) || !found || !found->calls) continue;
      table.add_row({cases.size() > 1 ? one->name : "", comparison.contender,
                     describe_extent(*found), describe_accuracy(*found),
                     describe_worst_element(*found)});
    }
  }
  return table;
}

Table worst_rows_table(std::span<const CaseResult* const> cases) {
  Table table{"The worst rows", {{"case"}, {"contender"}, {"row"}, {"difference"}}};
  for (const CaseResult* one : cases) {
    for (const Comparison& comparison : one->comparisons) {
      const std::optional<Agreement>& found = comparison.outputs;
      if (!speaks_for_outputs(comparison) || !found || !found->worst_rows) continue;
      for (const WorstRow& row : *found->worst_rows)
        table.add_row(
            {cases.size() > 1 ? one->name : "", comparison.contender, row.name, row.reason});
    }
  }
  return table;
}

Table request_table(const CaseResult& one) {
  using namespace columns;
  return tabulate("Requests", rows_of(one, has_requests),
                  {name, separated(ok), separated(failed), separated(unfinished), wall_time,
                   fastest, slowest, separated(tokens_in), cached, separated(tokens_out)});
}

Table turn_table(const CaseResult& one, std::int64_t most_turns) {
  Table table{"By turn",
              {{"contender"},
               {"turn"},
               {"requests"},
               {"ttft"},
               {"ttft p95"},
               {"latency"},
               {"tokens in"},
               {"cached"}}};
  const auto time_cell = [](std::optional<Seconds> time) {
    return time ? format_duration(*time) : "";
  };
  for (const ContenderResult& row : one.contenders) {
    for (const TurnFigures& turn : row.turns.value_or(std::vector<TurnFigures>{})) {
      if (turn.turn > most_turns || turn.count <= 0) continue;
      const auto tokens = static_cast<double>(turn.input_tokens.value_or(0));
      table.add_row({row.name, format_count(turn.turn), format_count(turn.count),
                     time_cell(turn.ttft), time_cell(turn.ttft_p95), time_cell(turn.latency),
                     tokens > 0 ? format_quantity(tokens / static_cast<double>(turn.count)) : "",
                     describe_cached_share(turn.cached_tokens, turn.input_tokens)});
    }
  }
  return table;
}

Table conversion_table(const CaseResult& one) {
  Table table{"Conversions", {{"contender"}, {"step"}, {"tool"}, {"took"}, {"done"}, {"file"}}};
  for (const ContenderResult& row : one.contenders) {
    if (!row.conversions) continue;
    for (const Conversion& conversion : *row.conversions) {
      table.add_row({row.name, conversion.step, conversion.tool, format_duration(conversion.time),
                     conversion.cached ? "earlier, cached" : "in this run", conversion.file});
    }
  }
  return table;
}

Table setup_table(const CaseResult& one) {
  using namespace columns;
  const auto backend = [](const Row& row) { return row.contender->backend; };
  const auto warmup = [](const Row& row) {
    return row.contender->warmup ? format_count(row.contender->warmup->calls) : "";
  };
  return tabulate("Set-up and memory", rows_of(one),
                  {name, Column{"backend", backend}, place, precision, load_time, first_call,
                   Column{"warm-up calls", warmup}, host_memory, gpu_memory, tensor_memory,
                   server_memory, Column{"settings", settings_cell}});
}

Table gate_table(std::span<const CaseGate> gates) {
  Table table{"", {{"outcome"}, {"gate"}, {"case"}, {"contender"}, {"finding"}}};
  for (const auto& [one, gate] : gates) {
    table.add_row({std::string(name_of(gate->outcome)), gate->gate,
                   one->name != "default" ? one->name : "", gate->contender, gate->message});
  }
  return table;
}

Table contrast_table(const Contrast& contrast) {
  Table table{"What differs between the two sides", {{"what"}, {"before"}, {"after"}}};
  for (const auto& [what, before, after] : contrast.environment)
    table.add_row({what, before, after});
  return table;
}

Table unmatched_table(const Contrast& contrast) {
  Table table{"Cases on one side only", {{"case"}, {"only"}}};
  for (const std::string& name : contrast.only_before) table.add_row({name, "before"});
  for (const std::string& name : contrast.only_after) table.add_row({name, "after"});
  return table;
}

}  // namespace infermeter
