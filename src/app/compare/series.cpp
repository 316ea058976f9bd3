#include "app/compare/series.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "base/limits.hpp"
#include "base/spelling.hpp"
#include "model/metrics.hpp"
#include "plan/contenders.hpp"
#include "stats/pooling.hpp"

namespace infermeter::compare {
namespace {

bool is_count(std::int64_t count) { return count >= 0 && count <= limits::requests; }

/// A figure that is no time need only be small enough for its square to be summed.
bool are_possible(const Unit& unit, const std::vector<double>& figures) {
  const double most = unit.kind == Unit::Kind::time ? Seconds(limits::duration).count()
                                                    : std::numeric_limits<float>::max();
  return std::ranges::all_of(figures, [&](double one) { return one >= 0 && one <= most; });
}

bool is_sound(const Averages& figures, const Unit& unit) {
  return figures.count > 0 && is_count(figures.count) &&
         are_possible(unit, {figures.mean, figures.min, figures.max, figures.std.value_or(0)});
}

bool is_sound(const Metric& metric, const Unit& unit) {
  return is_sound(averages_of(metric), unit) && are_possible(unit, metric.samples) &&
         are_possible(unit, {metric.median, metric.p90, metric.p95, metric.p99}) &&
         std::ranges::all_of(metric.rounds, [&](const Round& round) {
           return round.count > 0 && is_count(round.count) &&
                  are_possible(unit, {round.median, round.mean});
         });
}

void require_sound(const Run& run) {
  const ContenderResult& row = *run.row;
  const auto require = [&](bool sound, std::string_view what) {
    if (sound) return;
    reject("'{}' is damaged: the {} figures of {} in '{}' are missing or impossible",
           run.source->path, what, row.name, run.parent->name);
  };
  for (const auto& [name, metric] : row.metrics) {
    require(is_sound(metric, metric_info(name).unit), name);
    require(name != "latency" || std::min(metric.median, metric.mean) > 0, name);
  }
  if (row.averages) {
    require(is_sound(*row.averages, units::seconds) && row.averages->mean > 0 &&
                row.averages->means == std::vector{row.averages->mean},
            "latency");
  }
  if (row.requests) {
    require(is_count(row.requests->ok) && is_count(row.requests->failed) &&
                are_possible(units::seconds, {row.requests->wall_time.count()}),
            "request");
  }
}

/// Runs are pooled only if they measured the same thing. A server may move to another port.
std::string identity_of(const Run& run) {
  const ContenderResult& row = *run.row;
  const bool served = run.parent->kind == CaseKind::load;
  const bool lone = run.parent->contenders.size() == 1;
  return join(std::array{served && lone ? "" : row.name, served ? "" : short_name(row.target),
                         row.backend, run.settings(), run.tool()},
              "\n");
}

/// A row that failed may not have got far enough to know these.
std::string conditions_of(const Run& run) {
  return join(std::array{run.shapes(), run.row->precision.value_or(""), run.detail("body"),
                         run.row->device.substr(0, run.row->device.find(':'))},
              "\n");
}

class Gatherer {
 public:
  void add(const SavedResult& source, const CaseResult& one) {
    const std::string key =
        join(std::array{one.entry.value_or(""), one.kind.word(), params_text(one),
                        std::string(one.timing ? name_of(*one.timing) : "") +
                            (one.idle ? format_duration(*one.idle) : "")},
             "\n");
    const auto [place, fresh] = places_.try_emplace(key, cases_.size());
    if (fresh) cases_.emplace_back();
    for (const ContenderResult& row : one.contenders) add(place->second, {&source, &one, &row});
    if (cases_.size() > limits::cases)
      reject("with '{}', a side has more than {} cases", source.path, limits::cases);
  }

  std::vector<CaseSeries> finish() { return std::move(cases_); }

 private:
  void add(std::size_t case_index, const Run& run) {
    require_sound(run);
    std::vector<RunSeries>& all = cases_[case_index].contenders;
    std::vector<std::size_t>& namesakes = series_[{case_index, identity_of(run)}];
    auto found = std::ranges::find_if(namesakes, [&](std::size_t i) {
      const Run& other = all[i].typical();
      return !run.usable() || !other.usable() || conditions_of(run) == conditions_of(other);
    });
    if (found == namesakes.end()) {
      if (all.size() == limits::contenders) {
        reject("with '{}', a case has more than {} contenders", run.source->path,
               limits::contenders);
      }
      found = namesakes.insert(found, all.size());
      all.emplace_back();
    }
    RunSeries& series = all[*found];
    // A case that is listed twice in one file, as with `--batch 1,1`, is no separate run either.
    const bool same_file = run.usable() && !series.runs.empty() &&
                           series.runs.back().source == run.source && series.runs.back().usable();
    const bool seen = !seen_.emplace(case_index, *found, fingerprint(run)).second;
    (seen || same_file ? series.copies : series.runs).push_back(run);
  }

  std::vector<CaseSeries> cases_;
  std::map<std::string, std::size_t> places_;
  std::map<std::pair<std::size_t, std::string>, std::vector<std::size_t>> series_;
  std::set<std::tuple<std::size_t, std::size_t, std::string>> seen_;
};

}  // namespace

std::string Run::detail(const std::string& name) const {
  return row->details ? param(*row->details, name) : "";
}

std::string Run::tool() const { return detail("source").empty() ? "infermeter" : detail("source"); }

std::string Run::timing() const {
  if (!parent->timing) return detail("timing");
  return fmt::format(
      "{}{}", name_of(*parent->timing),
      parent->idle ? fmt::format(" after {} idle", format_duration(*parent->idle)) : "");
}

std::string Run::shapes() const {
  std::vector<std::string> parts;
  for (const TensorInfo& input : row->inputs) parts.push_back(format_shape(input.shape));
  return join(parts, ", ");
}

std::string Run::settings() const {
  std::vector<std::string> parts;
  for (const auto& [key, value] : row->settings) parts.push_back(key + "=" + value);
  return join(parts, " ");
}

const Run& RunSeries::typical() const {
  const auto found = std::ranges::find_if(runs, &Run::usable);
  return found == runs.end() ? runs.front() : *found;
}

std::vector<Run> RunSeries::usable() const {
  std::vector<Run> found;
  std::ranges::copy_if(runs, std::back_inserter(found), &Run::usable);
  return found;
}

std::string fingerprint(const Run& run) {
  const Metric* latency = run.row->metric("latency");
  if (!run.usable()) return run.source->result.started + run.row->error.value_or("");
  const Averages figures = latency != nullptr ? averages_of(*latency) : *run.row->averages;
  return fmt::format("{} {} {} {} {}", latency != nullptr ? latency->median : 0, figures.count,
                     figures.mean, figures.min, figures.max);
}

std::string params_text(const CaseResult& result) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : result.params) parts.push_back(name + "=" + value_text(value));
  return join(parts, " ");
}

std::vector<CaseSeries> gather(std::span<const SavedResult> sources) {
  Gatherer gatherer;
  for (const SavedResult& source : sources) {
    bool has_rows = false;
    for (const CaseResult& one : source.result.cases) {
      if (one.kind == CaseKind::compare)
        reject("'{}' is itself a comparison; give the results that it was made from", source.path);
      if (one.contenders.empty()) continue;
      has_rows = true;
      gatherer.add(source, one);
    }
    if (!has_rows) reject("'{}' holds no measurements", source.path);
  }
  return gatherer.finish();
}

}  // namespace infermeter::compare
