#include "judge/comparisons.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "judge/verdict.hpp"
#include "model/lookups.hpp"
#include "stats/lower_bounds.hpp"
#include "stats/pooling.hpp"

namespace infermeter {
namespace {

/// A row that has failed and still has rounds is a server that died on the way.
bool is_flattered_by_failures(const ContenderResult& row, const ContenderResult& other) {
  return row.status == Status::failed || fails_much_more(row, other);
}

class CaseJudge {
 public:
  CaseJudge(CaseResult& result, const Judging& judging, const ComparisonSetup& setup)
      : result_(result),
        judging_(judging),
        setup_(setup),
        baseline_(result.contenders.at(setup.baseline)),
        of_saved_runs_(result.kind == CaseKind::compare) {}

  void judge_all() {
    bool any_compared = false;
    for (std::size_t i = setup_.baseline + 1; i < result_.contenders.size(); ++i) {
      if (!judged_latency(result_, baseline_) || !judged_latency(result_, result_.contenders[i]))
        continue;
      any_compared = true;
      for (const MetricInfo& metric : metric_table) {
        if (gets_verdict(metric, result_.kind)) compare(i, metric);
      }
      for (const MetricInfo& metric : setup_.also_judged) compare(i, metric);
      warn_of_failures(result_.contenders[i]);
    }
    if (any_compared) of_saved_runs_ ? warn_of_saved_runs() : warn_of_arrangement();
  }

 private:
  void compare(std::size_t index, const MetricInfo& metric) {
    const ContenderResult& row = result_.contenders[index];
    const std::string name(metric.name);
    const std::vector<Round> theirs = rounds_in(baseline_, name);
    const std::vector<Round> own = rounds_in(row, name);
    const std::int64_t needed = rounds_needed(theirs, own);
    // A speed-up above 1 always means better, so the ratio is turned over where higher is better.
    const bool lower = metric.better == Better::lower;
    const double confidence = result_.look_confidence.value_or(0.95);
    Judging judging = judging_;
    judging.statistic = metric.statistic(judging_.statistic);
    auto comparison = judge(lower ? theirs : own, lower ? own : theirs, judging,
                            {setup_.paired, result_.measuring_time, needed, confidence});
    if (!comparison) return;
    comparison->baseline = baseline_.name;
    comparison->contender = row.name;
    comparison->metric = name;
    if (must_withhold(*comparison, row, metric.better)) {
      comparison->verdict = Verdict::inconclusive;
      comparison->doubt = Doubt::withheld;
      comparison->time_to_settle.reset();
    }
    if (setup_.host_is_busy &&
        (comparison->doubt == Doubt::noisy_rounds || comparison->doubt == Doubt::processes_differ))
      comparison->doubt = Doubt::busy_host;
    // A file that holds only means has no rounds that measuring for longer would add to.
    if (comparison->rounds < needed && (comparison->ci95 || !of_saved_runs_))
      too_few_rounds_ = std::min(too_few_rounds_.value_or(needed), comparison->rounds);
    if (const auto found = setup_.outputs.find(index); found != setup_.outputs.end())
      add_outputs(result_, *comparison, found->second);
    if (name == "latency") warn_of_means(*comparison);
    if (metric.is_time() && judging_.statistic == Statistic::median)
      warn_of_medians(*comparison, row);
    result_.comparisons.push_back(std::move(*comparison));
  }

  /// A round of zero keeps only saved runs from a verdict. In a measurement it just means that
  /// something, such as a reply's tokens, came in one read.
  [[nodiscard]] std::vector<Round> rounds_in(const ContenderResult& row,
                                             const std::string& name) const {
    const Metric* metric = row.metric(name);
    return metric == nullptr || of_saved_runs_ || metric_info(name).is_rate() ? rounds_of(row, name)
                                                                              : metric->rounds;
  }

  /// Separate runs are independent, so two give a verdict. The rounds of one run are not.
  [[nodiscard]] std::int64_t rounds_needed(std::span<const Round> baseline,
                                           std::span<const Round> contender) const {
    const auto [baseline_has_runs, contender_has_runs] = setup_.rounds_are_runs;
    const bool enough = (baseline_has_runs || std::ssize(baseline) >= least_rounds) &&
                        (contender_has_runs || std::ssize(contender) >= least_rounds);
    return enough && (baseline_has_runs || contender_has_runs) ? 2 : least_rounds;
  }

  /// A side that may be worse than it looks can only be called the worse one.
  [[nodiscard]] bool must_withhold(const Comparison& comparison, const ContenderResult& row,
                                   Better better) const {
    const auto is_flattered = [&](const ContenderResult& side, const ContenderResult& other) {
      return is_flattered_by_failures(side, other) ||
             (better == Better::lower || metric_info(comparison.metric).is_rate()
                  ? is_flattered_by_unfinished(side, comparison.metric, judging_.statistic)
                  : is_lower_bound(other, comparison.metric, judging_.statistic));
    };
    return setup_.shares_a_run ||
           (is_flattered(row, baseline_) && comparison.verdict != Verdict::slower) ||
           (is_flattered(baseline_, row) && comparison.verdict != Verdict::faster);
  }

  void warn_of_means(const Comparison& comparison) {
    if (comparison.mean_speedup) {
      warn(result_, WarningCode::means_disagree,
           "the speed-up{} is {:.2f}x by medians but {:.2f}x by means, so one side has "
           "occasional slow calls. Judge those with --statistic mean.",
           of_saved_runs_ ? "" : " of " + comparison.contender, comparison.speedup,
           *comparison.mean_speedup);
    }
  }

  /// A verdict must not contradict the medians beside it without an explanation.
  void warn_of_medians(const Comparison& comparison, const ContenderResult& row) {
    const Metric* theirs = baseline_.metric(comparison.metric);
    const Metric* own = row.metric(comparison.metric);
    if (comparison.verdict == Verdict::inconclusive || theirs == nullptr || own == nullptr ||
        theirs->median <= 0 || own->median <= 0)
      return;
    const double by_rounds = std::log(comparison.speedup);
    const double by_calls = std::log(theirs->median / own->median);
    const bool reversed = comparison.verdict != Verdict::same && by_rounds * by_calls < 0;
    if (!reversed && std::abs(by_calls - by_rounds) <=
                         std::max(glaring_gap, std::min(0.5 * std::abs(by_rounds), 0.25)))
      return;
    warn(result_, WarningCode::medians_disagree,
         "the medians of {} put the speed-up of {} at {:.3g}x, but its rounds at {:.3g}x. Speeds "
         "changed during the run, and a median pools calls from fast and slow spells, whereas the "
         "verdict compares rounds. Use a quieter machine, or judge totals with --statistic mean.",
         comparison.metric, row.name, std::exp(by_calls), comparison.speedup);
  }

  void warn_of_failures(const ContenderResult& row) {
    const bool row_fails = is_flattered_by_failures(row, baseline_);
    if (!row_fails && !is_flattered_by_failures(baseline_, row)) return;
    if (of_saved_runs_) {
      warn(result_, WarningCode::failures_differ,
           "{:.1f}% of the requests failed before and {:.1f}% after, so the side that fails more "
           "cannot be called as fast or faster.",
           100 * failure_rate(baseline_), 100 * failure_rate(row));
    } else {
      warn(result_, WarningCode::failures_differ,
           "{} fails much more often than {}, so it cannot be called as fast or faster. Fix its "
           "failures first.",
           (row_fails ? row : baseline_).name, (row_fails ? baseline_ : row).name);
    }
  }

  void warn_of_arrangement() {
    if (too_few_rounds_) {
      warn(result_, WarningCode::few_rounds,
           "a verdict needs {} rounds, and there were {}. Raise {}.", least_rounds,
           *too_few_rounds_, setup_.rounds_flags);
    }
    if (setup_.baseline > 0 && result_.contenders[0].status == Status::failed) {
      warn(result_, WarningCode::baseline_failed, "{} failed, so {} is the baseline.",
           result_.contenders[0].name, baseline_.name);
    }
    if (setup_.paired) return;
    warn(result_, WarningCode::unpaired, "the contenders ran one after another, so {}.",
         result_.kind == CaseKind::load
             ? "drift counts as a difference: " + setup_.pairing_advice
             : "a change in the machine's speed counts as a difference between them. More "
               "--repeats even that out");
  }

  void warn_of_saved_runs() {
    if (too_few_rounds_) {
      warn(result_, WarningCode::few_rounds,
           "a verdict from a single run needs {} rounds. Measure for longer, or give more files.",
           least_rounds);
    }
    if (!setup_.rounds_are_runs[0] || !setup_.rounds_are_runs[1]) {
      warn(result_, WarningCode::drift_unknown,
           "with a single run on a side, the verdict cannot allow for drift between runs, which "
           "can be several percent. Give several files a side (--before FILE... --after FILE...), "
           "or measure both in turns with one command, as in `infermeter run old.onnx new.onnx`.");
    }
    if (setup_.shares_a_run) {
      warn(result_, WarningCode::same_run,
           "the same run is on both sides, which hides any difference. Check the files given.");
    }
  }

  CaseResult& result_;
  const Judging& judging_;
  const ComparisonSetup& setup_;
  const ContenderResult& baseline_;
  bool of_saved_runs_;
  std::optional<std::int64_t> too_few_rounds_;  ///< This is the fewest that any comparison had.
};

}  // namespace

bool gets_verdict(const MetricInfo& metric, const OpenEnum<CaseKind>& kind) {
  // `run` traces only to explain the latency, and may do so for too few rounds.
  return metric.judged && !(kind == CaseKind::run && metric.name == "kernel");
}

void add_outputs(CaseResult& result, Comparison& comparison, const OutputCheck& check) {
  // A saved agreement that is false means that the outputs differ, so doubt saves none.
  if (check.agreement.agree || check.agreement.reason) comparison.outputs = check.agreement;
  if (!check.not_compared.empty()) comparison.not_compared = check.not_compared;
  if (!speaks_for_outputs(comparison)) {
    if (comparison.outputs && result.kind == CaseKind::load) comparison.outputs->worst_rows.reset();
    return;
  }
  if (check.random_baseline && !result.has_warning(WarningCode::baseline_random)) {
    warn(result, WarningCode::baseline_random,
         "{} gives different answers to one input: {}. Outputs are judged against that floor if it "
         "is low, and otherwise get no verdict. Switch off the model's noise to check them fully.",
         comparison.baseline, *check.random_baseline);
  }
  if (check.agreement.reason) {
    warn(result, WarningCode::outputs_differ, "{} does not give the answer of {}: {}.",
         comparison.contender, comparison.baseline, *check.agreement.reason);
  }
  if (check.not_compared.empty()) return;
  const std::string advice = check.advice.value_or(
      "Return tensors, numbers or text, and give inputs that lead to a real answer.");
  warn(result, WarningCode::outputs_not_compared,
       "not all outputs of {} were compared with those of {}: {}.{}", comparison.contender,
       comparison.baseline, join(check.not_compared, "; "),
       result.has_warning(WarningCode::baseline_random) ? "" : " " + advice);
}

void add_comparisons(CaseResult& result, const Judging& judging, const ComparisonSetup& setup) {
  CaseJudge(result, judging, setup).judge_all();
}

bool is_flattered_by_unfinished(const ContenderResult& row, const std::string& metric,
                                Statistic statistic) {
  if (metric_info(metric).is_rate()) return row.requests && row.requests->unfinished;
  return is_lower_bound(row, metric, statistic);
}

bool fails_much_more(const ContenderResult& row, const ContenderResult& other) {
  return failure_rate(row) > (1.5 * failure_rate(other)) + 0.01;
}

void withhold(Comparison& comparison, std::string reason) {
  comparison.verdict = Verdict::inconclusive;
  comparison.doubt = Doubt::withheld;
  comparison.time_to_settle.reset();
  comparison.withheld = std::move(reason);
}

}  // namespace infermeter
