#include "report/tables/capacity_tables.hpp"

#include <algorithm>

#include "plan/contenders.hpp"
#include "report/phrases.hpp"
#include "report/tables/columns.hpp"

namespace infermeter {
namespace {

std::string quantity_cell(std::optional<double> value) {
  return value ? format_quantity(*value) : "";
}

/// A result of the first release has only the goodput to go by.
bool meets_its_limits(const CaseResult& one, const ContenderResult& row) {
  if (row.status != Status::ok || !row.throughput || !row.goodput) return false;
  return row.meets_slo.value_or(*row.goodput >= Objectives{}.attainment * *row.throughput /
                                                    (1 - failure_rate(row)) &&
                                !one.has_warning(WarningCode::overloaded));
}

bool is_wrong_somewhere(std::span<const CaseResult* const> cases, const std::string& contender) {
  return std::ranges::any_of(cases, [&](const CaseResult* one) {
    const Comparison* comparison = checked_comparison(*one, contender);
    return comparison != nullptr && outputs_differ(*comparison);
  });
}

}  // namespace

bool is_capacity_search(const CaseResult& one) { return one.metric == "capacity"; }

std::string describe_objectives(const CaseResult& one) {
  if (!one.slo) return {};
  std::vector<std::string> parts;
  for (const auto& [metric, limit] : one.slo->limits)
    parts.push_back(fmt::format("{} {}", metric, format_duration(limit)));
  return fmt::format("{:g}% within {}", 100 * one.slo->attainment, join(parts, " and "));
}

std::string describe_capacity(const ContenderResult& row) {
  if (!row.capacity) return {};
  const Capacity& found = *row.capacity;
  if (!found.rate) return found.limited_by == Ceiling::none_meets ? "none" : "not found";
  if (!found.ci95) return "≥" + format_quantity(*found.rate);
  return fmt::format("{} [{}, {}]", format_quantity(*found.rate), format_quantity((*found.ci95)[0]),
                     format_quantity((*found.ci95)[1]));
}

Table capacity_table(const CaseResult& one) {
  using namespace columns;
  std::vector<Row> rows = rows_of(one);
  for (Row& row : rows) row.metric = metric_info("capacity");
  const auto failure = [](const Row& row) {
    return row.contender->status == Status::failed ? describe_absence(*row.contender) : "";
  };
  return tabulate(
      "", rows,
      {name,
       Column{"capacity, req/s", [](const Row& row) { return describe_capacity(*row.contender); }},
       speedup.headed(versus_heading(one)), outputs},
      failure);
}

Table trial_table(const CaseResult& one) {
  Table table{
      "Blocks of the search",
      {{"contender"}, {"rate"}, {"requests"}, {"within the limits"}, {"latency"}, {"note"}}};
  for (const ContenderResult& row : one.contenders) {
    for (const RateTrial& trial : row.capacity.value_or(Capacity{}).trials) {
      const auto requests = static_cast<double>(trial.requests);
      table.add_row(
          {row.name, trial.rate ? format_quantity(*trial.rate) : "one at a time",
           format_count(trial.requests),
           requests > 0 ? describe_share(1 - (static_cast<double>(trial.misses) / requests)) : "",
           trial.latency ? format_duration(*trial.latency) : "",
           trial.client_busy ? "the client was busy"
           : trial.grew      ? "the queue grew"
                             : ""});
    }
  }
  return table;
}

Table sweep_table(std::span<const CaseResult* const> cases) {
  using namespace columns;
  const auto load_of = [](const CaseResult* one) {
    return param(one->params, "rate") + " " + param(one->params, "concurrency") + " " +
           param(one->params, "speed");
  };
  std::vector<Row> rows;
  if (std::ranges::any_of(cases, [&](auto* one) {
        return one->kind == CaseKind::load && load_of(one) != load_of(cases[0]);
      })) {
    for (const CaseResult* one : cases)
      std::ranges::copy(rows_of(*one, is_measured), std::back_inserter(rows));
  }
  const auto load = [](const Row& row) {
    return row.one->name.substr(
        row.one->entry ? std::min(row.one->entry->size() + 2, row.one->name.size()) : 0);
  };
  const auto meets = [](const Row& row) {
    return !row.contender->goodput ? "" : meets_its_limits(*row.one, *row.contender) ? "yes" : "NO";
  };
  const bool several =
      std::ranges::any_of(cases, [](auto* one) { return one->contenders.size() > 1; });
  return tabulate(
      "Across the loads", rows,
      {Column{"load", load}, Column{"contender", name.cell, Align::left}.only_if(several),
       throughput.headed("req/s"), median.headed("latency"), p95,
       p95.of(metric_info("ttft")).headed("ttft p95"), token_rate, attainment,
       Column{"meets it", meets}});
}

Table server_metrics_table(const CaseResult& one) {
  Table table{"As the server's metrics say",
              {{"contender"},
               {"mean queue"},
               {"left waiting"},
               {"busy slots"},
               {"KV cache"},
               {"cache hits"},
               {"pre-emptions"},
               {"over requests"}}};
  for (const ContenderResult& row : one.contenders) {
    if (!row.server_metrics) continue;
    const ServerMetrics& read = *row.server_metrics;
    const auto whole = [](std::optional<double> count) {
      return count ? fmt::format("{:.0f}", *count) : "";
    };
    table.add_row({row.name, quantity_cell(read.mean_queue), whole(read.waiting),
                   quantity_cell(read.busy_slots), describe_share(read.cache_use),
                   describe_share(read.cache_hits), whole(read.preemptions),
                   format_count(read.requests)});
  }
  return table;
}

std::string state_best_load(std::span<const CaseResult* const> cases) {
  const auto has_limits = [&](const CaseResult* one) {
    return one->kind == CaseKind::load && one->entry == cases[0]->entry &&
           (one->slo || std::ranges::any_of(one->contenders,
                                            [](auto& row) { return row.goodput.has_value(); }));
  };
  if (cases.empty() || !std::ranges::all_of(cases, has_limits)) return {};
  const CaseResult* best_case = nullptr;
  const ContenderResult* best = nullptr;
  double highest = 0;
  bool any_measured = false;
  for (const CaseResult* one : cases) {
    for (const ContenderResult& row : one->contenders) {
      any_measured = any_measured || (row.requests && row.requests->ok > 0);
      const auto rate = row.capacity                  ? row.capacity->rate
                        : meets_its_limits(*one, row) ? row.throughput
                                                      : std::nullopt;
      if (row.status == Status::failed || rate <= highest || is_wrong_somewhere(cases, row.name))
        continue;
      std::tie(best_case, best, highest) = std::tuple(one, &row, rate.value_or(0));
    }
  }
  const std::string limits = cases[0]->slo ? " (" + describe_objectives(*cases[0]) + ")" : "";
  if (best == nullptr)
    return any_measured ? fmt::format("No load was found that meets the limits{}.", limits) : "";
  const bool several = best_case->contenders.size() > 1;
  // Only capacities have intervals that can show a lead.
  const bool leads = best->capacity &&
                     std::ranges::all_of(best_case->contenders, [&](const ContenderResult& other) {
                       if (&other == best || !other.capacity || !other.capacity->rate) return true;
                       return other.capacity->ci95 &&
                              (*other.capacity->ci95)[1] <
                                  best->capacity->ci95.value_or(std::array{highest, highest})[0];
                     });
  const std::string subject = (several ? best->name : short_name(best->target)) +
                              (several && leads ? " carries the most:" : " carries");
  if (!best->capacity)
    return fmt::format("Within the limits{}, {} {} requests a second, at {}.", limits, subject,
                       format_quantity(highest), best_case->name);
  const auto& ci95 = best->capacity->ci95;
  return fmt::format("Within the limits{}, {} {} {} requests a second{}{}.", limits, subject,
                     ci95 ? "up to" : "at least", format_quantity(highest),
                     ci95 ? fmt::format(" (95% interval {} to {})", format_quantity((*ci95)[0]),
                                        format_quantity((*ci95)[1]))
                          : "",
                     cases.size() > 1 ? ", at " + best_case->name : "");
}

}  // namespace infermeter
