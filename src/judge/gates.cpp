#include "judge/gates.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/capacities.hpp"
#include "judge/comparisons.hpp"
#include "judge/slowdown.hpp"
#include "model/agreement_text.hpp"
#include "model/figures.hpp"
#include "model/speedup_text.hpp"
#include "stats/lower_bounds.hpp"
#include "stats/pooling.hpp"

namespace infermeter {
namespace {

/// Two or three repeats can give a bound of many digits, none of which says anything.
std::string describe_bound(double slowdown) {
  return slowdown < 1000 ? fmt::format("{:+.1f}%", 100 * slowdown) : "over +100,000%";
}

GateResult gate_slowdown(const CaseResult& result, const ContenderResult& row, double limit,
                         Judging judging) {
  const Comparison* comparison = comparison_for(result, row.name);
  const auto named = std::ranges::find(
      result.contenders, comparison != nullptr ? comparison->baseline : "", &ContenderResult::name);
  const bool stand_in =
      named == result.contenders.end() || result.has_warning(WarningCode::baseline_failed);
  const ContenderResult& baseline = stand_in ? result.contenders[0] : *named;
  GateResult gate{fmt::format("--fail-if-slower {:g}%", 100 * limit), row.name, Outcome::undecided,
                  fmt::format("{} could not be compared with {}", row.name, baseline.name)};
  judging.metric = judged_metric(result);
  if (judging.metric == "capacity") return gate_capacity(gate, result, baseline, row, limit);
  const std::vector<Round> before = rounds_of(baseline, judging.metric);
  const std::vector<Round> after = rounds_of(row, judging.metric);
  // A goodput of zero has no ratio to another, but it is plainly the lower one.
  if (judging.metric == "goodput" && row.goodput == 0 && baseline.goodput > 0) {
    gate.outcome = Outcome::fail;
    gate.message = fmt::format("{} has no goodput, and {} has some", row.name, baseline.name);
  }
  if (comparison == nullptr || stand_in || before.empty() || after.empty() ||
      baseline.status != Status::ok || row.status != Status::ok ||
      result.has_warning(WarningCode::same_run))
    return gate;
  if (comparison->withheld) {
    gate.message += ": " + *comparison->withheld;
    return gate;
  }

  judging.statistic = comparison->statistic;
  const SlowdownTest test = test_slowdown(before, after, limit, judging, comparison->paired);
  gate.outcome = test.outcome;
  gate.message =
      fmt::format("{} takes {:+.1f}%{} against {}", row.name, 100 * ((1 / comparison->speedup) - 1),
                  test.bounds ? fmt::format(" [{}, {}]", describe_bound((*test.bounds)[0]),
                                            describe_bound((*test.bounds)[1]))
                              : "",
                  baseline.name);
  if (metric_info(judging.metric).is_rate()) {
    gate.message += fmt::format(" for each request of its {}", judging.metric);
  } else if (result.metric || percentile_of(judging.statistic)) {
    gate.message += fmt::format(" in {} {}", name_of(judging.statistic), judging.metric);
  }
  if (comparison->doubt == Doubt::thin_tail) gate.message += ", from too few samples";
  if (result.has_warning(WarningCode::drift_unknown)) gate.message += ", not allowing for drift";
  if (test.by_means) gate.message += fmt::format(", but {:+.1f}% by means", 100 * *test.by_means);
  if (gate.outcome == Outcome::pass &&
      (fails_much_more(row, baseline) || fails_much_more(baseline, row))) {
    gate.outcome = Outcome::undecided;
    gate.message += ", but one side fails much more often";
  }
  const ContenderResult& favoured = gate.outcome == Outcome::pass ? row : baseline;
  if (gate.outcome != Outcome::undecided &&
      is_flattered_by_unfinished(favoured, judging.metric, judging.statistic)) {
    gate.outcome = Outcome::undecided;
    gate.message += fmt::format(", but {} has unfinished requests", favoured.name);
  }
  return gate;
}

GateResult gate_conclusive(const CaseResult& result, const ContenderResult& row) {
  const Comparison* comparison = comparison_for(result, row.name);
  const bool concluded = comparison != nullptr && comparison->verdict != Verdict::inconclusive;
  return {"--fail-if-inconclusive", row.name, concluded ? Outcome::pass : Outcome::fail,
          row.name +
              (comparison != nullptr ? " is " + describe_speedup(*comparison) : " has no verdict")};
}

GateResult gate_agreement(const CaseResult& result, const ContenderResult& row) {
  const Comparison* found = checked_comparison(result, row.name);
  if (found == nullptr || result.has_warning(WarningCode::baseline_failed)) {
    return {"--require-agreement", row.name, Outcome::fail,
            fmt::format("{} could not be compared with {}", row.name, result.contenders[0].name)};
  }
  const Comparison& comparison = *found;
  if (comparison.withheld && comparison.metric != "capacity") {
    return {"--require-agreement", row.name, Outcome::fail,
            fmt::format("{} and {} did not do the same work: {}", row.name, comparison.baseline,
                        *comparison.withheld)};
  }
  if (!comparison.outputs && comparison.not_compared) {
    return {"--require-agreement", row.name, Outcome::fail,
            fmt::format("{} is not known to agree with {}: {}", row.name, comparison.baseline,
                        join(*comparison.not_compared, "; "))};
  }
  const bool agrees = comparison.outputs && comparison.outputs->agree;
  const auto reason = comparison.outputs ? comparison.outputs->reason : std::nullopt;
  const std::string extent = agrees ? describe_extent(*comparison.outputs) : "";
  return {"--require-agreement", comparison.contender, agrees ? Outcome::pass : Outcome::fail,
          agrees ? fmt::format("{} agrees with {}{}{}", comparison.contender, comparison.baseline,
                               extent.empty() ? "" : ": ", extent)
                 : fmt::format("{} does not agree with {}: {}", comparison.contender,
                               comparison.baseline,
                               reason.value_or("there are no outputs to compare"))};
}

std::optional<double> asserted_value(const Assertion& assertion, const CaseResult& result,
                                     const ContenderResult& row) {
  if (assertion.row_figure != nullptr) return assertion.row_figure->of(result, row);
  const MetricFigure& figure = *assertion.metric_figure;
  if (const Metric* metric = row.metric(assertion.metric))
    return figure.central || times_single_calls(row) ? figure.of(*metric) : std::nullopt;
  const bool averaged = row.averages && assertion.metric == "latency" && figure.field == "mean";
  return averaged ? std::optional(row.averages->mean) : std::nullopt;
}

/// A figure that was not measured fails, and so does an upper limit on a lower bound.
GateResult gate_assertion(const Assertion& assertion, const CaseResult& result,
                          const ContenderResult& row) {
  const RowFigure* of_row = assertion.row_figure;
  const std::string name =
      of_row != nullptr ? std::string(of_row->name)
                        : fmt::format("{} {}", assertion.metric, assertion.metric_figure->name);
  GateResult gate{fmt::format("--assert '{}'", assertion.text), row.name, Outcome::fail,
                  fmt::format("{} has no {}", row.name, name)};
  const auto value = asserted_value(assertion, result, row);
  if (!value) return gate;
  const Metric* metric = of_row != nullptr ? nullptr : row.metric(assertion.metric);
  const bool at_least =
      of_row != nullptr
          ? of_row->is_lower_bound != nullptr && of_row->is_lower_bound(row)
          : metric != nullptr && is_lower_bound(*metric, assertion.metric_figure->field);
  if (const Comparison* comparison = comparison_for(result, row.name);
      of_row != nullptr && of_row->relative && comparison != nullptr && comparison->withheld) {
    gate.message += ": " + *comparison->withheld;
    return gate;
  }
  // A speed-up falls with the contender's unfinished requests, and rises with the baseline's.
  const bool may_cross =
      of_row != nullptr && of_row->relative
          ? is_flattered_by_unfinished(assertion.below ? result.contenders[0] : row,
                                       judged_metric(result), judged_statistic(result))
          : at_least && assertion.below;
  if (assertion.holds_for(*value) && !may_cross) gate.outcome = Outcome::pass;
  const Unit unit = of_row != nullptr ? of_row->unit : metric_info(assertion.metric).unit;
  gate.message = fmt::format("the {} of {} is {}{}", name, row.name, at_least ? "at least " : "",
                             format_figure(unit, *value));
  if (may_cross && !at_least) gate.message += ", but it rests on unfinished requests";
  return gate;
}

}  // namespace

void apply_gates(CaseResult& result, const Judging& judging) {
  const Gates& gates = judging.gates;
  std::vector<GateResult> found;
  for (const ContenderResult& row : result.contenders) {
    const bool is_baseline =
        &row == result.contenders.data() ||
        (std::ranges::count(result.comparisons, row.name, &Comparison::baseline) > 0 &&
         !result.has_warning(WarningCode::baseline_failed));
    if (!is_baseline && gates.slowdown) {
      GateResult& gate = found.emplace_back(gate_slowdown(result, row, *gates.slowdown, judging));
      if (gates.conclusive && gate.outcome == Outcome::undecided) {
        found.push_back({"--fail-if-inconclusive", row.name, Outcome::fail,
                         gate.message + ", which is undecided"});
      }
    } else if (!is_baseline && gates.conclusive) {
      found.push_back(gate_conclusive(result, row));
    }
    // An operation has been checked against float64, and would have failed its row.
    // Any other row that failed already makes the exit status 1.
    if (gates.agreement && (result.kind == CaseKind::run || result.kind == CaseKind::load) &&
        row.status != Status::failed && !is_baseline)
      found.push_back(gate_agreement(result, row));
    for (const Assertion& assertion : gates.assertions) {
      // The baseline has no speed-up, and the baseline of `compare` is in the past.
      const bool relative = assertion.row_figure != nullptr && assertion.row_figure->relative;
      const bool exempt = is_baseline && result.contenders.size() > 1 &&
                          (relative || result.kind == CaseKind::compare);
      if (!exempt) found.push_back(gate_assertion(assertion, result, row));
    }
    if (row.soak && row.soak->changed_passes > 0) {
      found.push_back({"--soak", row.name, Outcome::fail,
                       fmt::format("{} passes on {} gave another result than the first",
                                   row.soak->changed_passes, row.device)});
    }
  }
  result.gates = found.empty() ? std::nullopt : std::optional(std::move(found));
}

std::vector<std::string> check_error_rates(std::span<const CaseResult> cases, double allowed) {
  std::vector<std::string> breaches;
  for (const CaseResult& result : cases) {
    for (const ContenderResult& row : result.contenders) {
      if (!row.requests || row.status == Status::failed) continue;
      const std::int64_t sent = row.requests->ok + row.requests->failed;
      if (static_cast<double>(row.requests->failed) <= allowed * static_cast<double>(sent))
        continue;
      breaches.push_back(
          fmt::format("{}: {} of {} requests to {} failed, more than --max-error-rate {:g}%",
                      result.name, row.requests->failed, sent, row.name, 100 * allowed));
    }
  }
  return breaches;
}

}  // namespace infermeter
