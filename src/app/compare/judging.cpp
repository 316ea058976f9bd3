#include "app/compare/judging.hpp"

#include <algorithm>
#include <set>

#include "app/compare/caveats.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "judge/verdict.hpp"
#include "measure/diagnose.hpp"
#include "stats/interval.hpp"
#include "stats/pooling.hpp"

namespace infermeter::compare {
namespace {

bool has_all_rounds(const Metric& metric) {
  double count = 0;
  for (const Round& round : metric.rounds) count += static_cast<double>(round.count);
  return count == static_cast<double>(metric.count);
}

void pool_times(std::span<const Run> runs, Statistic statistic, ContenderResult& row) {
  if (runs[0].row->metric("latency") == nullptr) {
    std::vector<Averages> all;
    for (const Run& run : runs) {
      const Metric* latency = run.row->metric("latency");
      all.push_back(latency != nullptr ? averages_of(*latency) : *run.row->averages);
    }
    row.averages = pool_averages(all);
    return;
  }
  for (const auto& [name, first] : runs[0].row->metrics) {
    std::vector<const Metric*> all;
    for (const Run& run : runs) all.push_back(run.row->metric(name));
    if (std::ranges::count(all, nullptr) > 0) continue;
    Metric& metric = row.metrics[name] = all.size() == 1 ? first : pool_metrics(all);
    // Rounds that were cut out of a file leave the rest unfit to stand for the run.
    if (all.size() == 1 && !has_all_rounds(metric))
      metric.rounds = {{0, 0, 1, metric.median, metric.mean}};
    set_interval(metric, statistic);
  }
}

void pool_counts(std::span<const Run> runs, ContenderResult& row) {
  const auto all_have = [&](auto field) {
    return std::ranges::all_of(runs, [&](const Run& run) { return (run.row->*field).has_value(); });
  };
  if (all_have(&ContenderResult::throughput)) {
    row.throughput = 0;
    for (const Run& run : runs)
      *row.throughput += *run.row->throughput / static_cast<double>(runs.size());
  }
  if (all_have(&ContenderResult::calls)) {
    row.calls = 0;
    for (const Run& run : runs)
      *row.calls += std::clamp<std::int64_t>(*run.row->calls, 0, limits::requests);
  }
  if (!all_have(&ContenderResult::requests)) return;
  Requests& total = row.requests.emplace();
  for (const Run& run : runs) {
    total.ok += run.row->requests->ok;
    total.failed += run.row->requests->failed;
    total.wall_time += run.row->requests->wall_time;
  }
}

ContenderResult pooled_row(const RunSeries& series, const char* side, Statistic statistic) {
  const Run& typical = series.typical();
  const ContenderResult& own = *typical.row;
  const std::vector<Run> runs = series.usable();
  ContenderResult row{side, own.backend, own.target, own.settings, own.device};
  row.precision = own.precision;
  row.inputs = own.inputs;
  row.items_per_call = own.items_per_call;
  row.details = Params{{"name", own.name},
                       {"source", typical.tool()},
                       {"runs", std::ssize(runs)},
                       {"runs_left_out", std::ssize(series.runs) - std::ssize(runs)}};
  if (runs.empty()) {
    const auto failed = std::ranges::find(series.runs, Status::failed,
                                          [](const Run& run) { return run.row->status; });
    if (failed == series.runs.end()) return row;
    row.status = Status::failed;
    row.error = failed->row->error.value_or("the file gives no reason");
    row.cause = failed->row->cause;
    return row;
  }
  row.status = Status::ok;
  pool_times(runs, statistic, row);
  pool_counts(runs, row);
  return row;
}

std::vector<std::string> judged_metrics(const Run& before, const Run& after) {
  std::vector<std::string> names{"latency", "kernel", "ttft", "tpot"};
  // trtexec's compute time is what we call `device`, as long as no copies lie between our events.
  const auto is_engine_alone = [](const Run& run) {
    return run.tool() == "trtexec" || run.timing() != "end-to-end";
  };
  if ((before.tool() == "trtexec" || after.tool() == "trtexec") && is_engine_alone(before) &&
      is_engine_alone(after)) {
    names.emplace_back("device");
  }
  return names;
}

void allow_for_failures(CaseResult& result) {
  const auto requests = [&](std::size_t side) {
    return result.contenders[side].requests.value_or(Requests{});
  };
  for (const std::size_t side : {0U, 1U}) {
    if (!fails_much_more(requests(side), requests(1 - side))) continue;
    for (Comparison& comparison : result.comparisons) {
      if (comparison.verdict != (side == 1 ? Verdict::slower : Verdict::faster))
        comparison.verdict = Verdict::inconclusive;
    }
    warn(result, WarningCode::failures_differ,
         "{:.1f}% of the requests failed before and {:.1f}% after, so the side that fails more "
         "cannot be called as fast or faster.",
         100 * failure_rate(requests(0)), 100 * failure_rate(requests(1)));
  }
}

void add_comparisons(const Match& match, const Judging& judging, CaseResult& result) {
  const std::vector<Run> before = match.before->usable();
  const std::vector<Run> after = match.after->usable();
  bool few_rounds = false;
  for (const std::string& name : judged_metrics(before[0], after[0])) {
    const std::vector<Round> old = rounds_of(result.contenders[0], name);
    const std::vector<Round> fresh = rounds_of(result.contenders[1], name);
    // Separate runs are independent, so two give an interval; rounds of one run are not.
    const bool enough = (before.size() > 1 || std::ssize(old) >= least_rounds) &&
                        (after.size() > 1 || std::ssize(fresh) >= least_rounds);
    auto comparison = judge(old, fresh, judging, false, {}, enough ? 2 : least_rounds);
    if (!comparison) continue;
    few_rounds = few_rounds || (!enough && comparison->ci95);
    comparison->baseline = "before";
    comparison->contender = "after";
    comparison->metric = name;
    comparison->time_to_settle.reset();
    if (comparison->mean_speedup && name == "latency") {
      warn(result, WarningCode::means_disagree,
           "the speed-up is {:.2f}x by medians but {:.2f}x by means, so one side has occasional "
           "slow calls. Judge those with --statistic mean.",
           comparison->speedup, *comparison->mean_speedup);
    }
    result.comparisons.push_back(std::move(*comparison));
  }
  allow_for_failures(result);
  if (few_rounds) {
    warn(result, WarningCode::few_rounds,
         "a verdict from a single run needs {} rounds. Measure for longer, or give more files.",
         least_rounds);
  }
  if (before.size() == 1 || after.size() == 1) {
    warn(result, WarningCode::drift_unknown,
         "with a single run on a side, the verdict cannot allow for drift between runs, which "
         "can be several percent. Give several files a side (--before FILE... --after FILE...), "
         "or measure both in turns with one command, as in `infermeter run old.onnx new.onnx`.");
  }
  std::set<std::string> earlier;
  for (const Run& run : before) earlier.insert(fingerprint(run));
  if (std::ranges::any_of(after, [&](auto& run) { return earlier.contains(fingerprint(run)); })) {
    warn(result, WarningCode::same_run,
         "the same run is on both sides, which hides any difference. Check the files given.");
    for (Comparison& comparison : result.comparisons) comparison.verdict = Verdict::inconclusive;
  }
}

std::string match_name(const Run& before, const Run& after) {
  std::string name = case_label(*after.parent) + " " + full_name(before);
  if (full_name(after) != full_name(before)) name += " -> " + full_name(after);
  return std::string(trim(name));
}

}  // namespace

CaseResult judge_match(const Match& match, const Judging& judging) {
  const Run& before = match.before->typical();
  const Run& after = match.after->typical();
  Judging rules = judging;
  const auto lacks_median = [](const Run& run) { return run.row->metric("latency") == nullptr; };
  const bool measured = before.usable() && after.usable();
  if ((before.usable() && lacks_median(before)) || (after.usable() && lacks_median(after)))
    rules.statistic = Statistic::mean;

  CaseResult result{match_name(before, after), after.parent->params, CaseKind::compare};
  result.entry = after.parent->entry;
  result.statistic = rules.statistic;
  if (before.timing() == after.timing()) result.timing = after.parent->timing;
  result.contenders = {pooled_row(*match.before, "before", rules.statistic),
                       pooled_row(*match.after, "after", rules.statistic)};
  if (measured) add_comparisons(match, rules, result);
  if (measured && rules.statistic != judging.statistic) {
    warn(result, WarningCode::means_only, "{} saves no medians, so means are compared.",
         (lacks_median(before) ? before : after).tool());
  }
  warn_of_differences(match, result);
  warn_of_runs(*match.before, "before", result);
  warn_of_runs(*match.after, "after", result);
  return result;
}

}  // namespace infermeter::compare
