#include "formats/result_check.hpp"

#include <algorithm>

namespace infermeter {
namespace {

/// What is wrong, or null.
const char* flaw_of(const Metric& metric) {
  // Far beyond any run, and small enough that sums and changes of unit stay finite.
  const auto impossible = [](double time) { return time < 0 || time > 1e12; };
  const auto impossible_round = [&](const Round& round) {
    return impossible(round.median) || impossible(round.mean) || round.count < 0;
  };
  if (metric.count < 0) return "has a negative count";
  if (std::ranges::any_of(std::array{metric.mean, metric.median, metric.min, metric.max, metric.p90,
                                     metric.p95, metric.p99},
                          impossible) ||
      std::ranges::any_of(metric.samples, impossible) ||
      std::ranges::any_of(metric.rounds, impossible_round))
    return "holds a negative or impossibly large figure";
  if (metric.min > metric.max) return "has a minimum above its maximum";
  if (const auto& histogram = metric.histogram;
      histogram && (histogram->bins.size() != histogram->counts.size() || histogram->ratio <= 1))
    return "has a histogram whose parts do not match";
  return nullptr;
}

std::optional<std::string> contradiction_in(const CaseResult& one) {
  for (const Comparison& comparison : one.comparisons) {
    for (const std::string& name : {comparison.baseline, comparison.contender}) {
      if (std::ranges::find(one.contenders, name, &ContenderResult::name) == one.contenders.end())
        return fmt::format("a comparison names '{}', which is not among its contenders", name);
    }
    const auto [low, high] =
        comparison.ci95.value_or(std::array{comparison.speedup, comparison.speedup});
    if (comparison.speedup <= 0 || low < 0 || low > comparison.speedup || high < comparison.speedup)
      return fmt::format("the speed-up of '{}' is not a positive ratio within its interval",
                         comparison.contender);
  }
  for (const ContenderResult& row : one.contenders) {
    for (const auto& [name, metric] : row.metrics) {
      if (const char* flaw = flaw_of(metric))
        return fmt::format("the {} of '{}' {}", name, row.name, flaw);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_contradiction(const Result& result) {
  for (const CaseResult& one : result.cases) {
    if (const auto found = contradiction_in(one))
      return fmt::format("in case '{}', {}", one.name, *found);
  }
  return std::nullopt;
}

}  // namespace infermeter
