#include "app/compare/results.hpp"

#include <algorithm>
#include <set>

#include "app/compare/caveats.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "compat/imports.hpp"
#include "judge/comparisons.hpp"
#include "stats/interval.hpp"
#include "stats/pooling.hpp"
#include "sys/files.hpp"

namespace infermeter::compare {
namespace {

bool has_all_rounds(const Metric& metric) {
  double count = 0;
  for (const Round& round : metric.rounds) count += static_cast<double>(round.count);
  return count == static_cast<double>(metric.count);
}

void pool_figures(std::span<const Run> runs, Statistic statistic, ContenderResult& row) {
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

ContenderResult pooled_row(const RunSeries& series, const std::string& side, Statistic statistic) {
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
  pool_figures(runs, statistic, row);
  pool_counts(runs, row);
  return row;
}

ComparisonSetup comparison_setup(const Match& match) {
  const std::vector<Run> before = match.before->usable();
  const std::vector<Run> after = match.after->usable();
  ComparisonSetup setup{.paired = false, .rounds_are_runs = {before.size() > 1, after.size() > 1}};
  // trtexec's compute time is what we call `device`, as long as no copies lie between our events.
  const auto is_trtexec = [](const Run& run) { return run.tool() == "trtexec"; };
  const auto is_engine_alone = [&](const Run& run) {
    return is_trtexec(run) || run.timing() != name_of(Timing::end_to_end);
  };
  if ((is_trtexec(before[0]) || is_trtexec(after[0])) && is_engine_alone(before[0]) &&
      is_engine_alone(after[0]))
    setup.also_judged = {metric_info("device")};
  std::set<std::string> earlier;
  for (const Run& run : before) earlier.insert(fingerprint(run));
  setup.shares_a_run =
      std::ranges::any_of(after, [&](auto& run) { return earlier.contains(fingerprint(run)); });
  return setup;
}

std::string match_name(const Run& before, const Run& after) {
  std::string name = case_label(*after.parent) + " " + full_name(before);
  if (full_name(after) != full_name(before)) name += " -> " + full_name(after);
  return std::string(trim(name));
}

/// Pools the runs of a match into a row for each side, and has them judged, unpaired.
CaseResult compared_case(const Match& match, const Judging& judging,
                         const std::array<std::string, 2>& sides) {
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
  result.contenders = {pooled_row(*match.before, sides[0], rules.statistic),
                       pooled_row(*match.after, sides[1], rules.statistic)};
  if (measured) add_comparisons(result, rules, comparison_setup(match));
  if (measured && rules.statistic != judging.statistic) {
    warn(result, WarningCode::means_only, "{} saves no medians, so means are compared.",
         (lacks_median(before) ? before : after).tool());
  }
  withhold_unearned_win(*match.after, result);
  warn_of_differences(match, result);
  warn_of_runs(*match.before, "before", result);
  warn_of_runs(*match.after, "after", result);
  return result;
}

std::string first_few(std::span<const std::string> names) {
  constexpr std::size_t shown = 3;
  const std::string text = "'" + join(names.first(std::min(shown, names.size())), "', '") + "'";
  return names.size() > shown ? fmt::format("{} and {} more", text, names.size() - shown) : text;
}

}  // namespace

std::vector<SavedResult> read_sources(std::span<const std::string> paths) {
  if (paths.size() > limits::compared_files)
    reject("a side has more than {} files", limits::compared_files);
  std::vector<SavedResult> sources;
  for (const std::string& path : paths)
    sources.push_back(
        {path, import_result(MappedFile(path, "the result").bytes(), path, script_formats)});
  return sources;
}

Result compare_results(std::span<const SavedResult> before, std::span<const SavedResult> after,
                       const Judging& judging, const std::array<std::string, 2>& sides) {
  const std::vector<CaseSeries> old = gather(before);
  const std::vector<CaseSeries> fresh = gather(after);
  Matching matching = match(old, fresh);
  if (matching.matches.empty()) {
    reject("the two sides have no case and contender in common: before has {}, and after has {}",
           first_few(matching.only_before), first_few(matching.only_after));
  }
  Result result;
  std::map<std::string, int> uses;
  for (const Match& one : matching.matches) {
    CaseResult& added = result.cases.emplace_back(compared_case(one, judging, sides));
    while (++uses[added.name] > 1) added.name += fmt::format(" #{}", uses[added.name]);
  }
  result.contrast = {contrast_environments(before, after), std::move(matching.only_before),
                     std::move(matching.only_after)};
  result.complete = true;
  for (const auto& side : {before, after}) {
    for (const SavedResult& source : side) {
      result.complete = result.complete && source.result.complete;
      if (!source.result.environment.os.empty()) result.environment = source.result.environment;
    }
  }
  return result;
}

}  // namespace infermeter::compare
