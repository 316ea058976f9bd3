#include "model/speedup_text.hpp"

#include <utility>

#include "base/text.hpp"
#include "model/agreement_text.hpp"
#include "model/metrics.hpp"

namespace infermeter {

SpeedupFigures speedup_figures(const Comparison& comparison) {
  const bool inverted = comparison.verdict == Verdict::slower || may_be_slower(comparison);
  const double ratio = inverted ? 1 / comparison.speedup : comparison.speedup;
  int digits = ratio >= 10 ? 1 : 2;
  const auto figure = [&](double value) {
    return value < 1e6 ? fmt::format("{:.{}f}", value, digits) : fmt::format("{:.0e}", value);
  };
  if (!comparison.ci95) return {figure(ratio), "", ""};
  auto [low, high] = *comparison.ci95;
  if (inverted) low = 1 / std::exchange(high, 1 / low);
  // Near 1, the third decimal is what shows on which side of it the interval ends.
  if (ratio < 1.05) digits = 3;
  return {figure(ratio), figure(low), figure(high)};
}

std::string verdict_word(const Comparison& comparison) {
  const bool is_energy = metric_info(comparison.metric).is_energy();
  if (is_energy && comparison.verdict == Verdict::faster) return "less";
  if (is_energy && comparison.verdict == Verdict::slower) return "more";
  return std::string(name_of(comparison.verdict));
}

bool has_ratio(const Comparison& comparison) {
  return comparison.metric != "capacity" || comparison.ci95;
}

bool may_be_slower(const Comparison& comparison) {
  return comparison.verdict == Verdict::inconclusive && comparison.speedup < 1;
}

std::string describe_missing_rounds(const Comparison& comparison) {
  if (comparison.verdict != Verdict::inconclusive || comparison.doubt != Doubt::few_rounds)
    return {};
  // Unpaired sides have their own counts, and a side of whole runs needs fewer.
  return comparison.paired && comparison.rounds < least_rounds
             ? fmt::format("{} of {} rounds", comparison.rounds, least_rounds)
             : "too few rounds";
}

std::string describe_speedup(const Comparison& comparison) {
  if (!has_ratio(comparison)) return verdict_word(comparison) + " (no ratio)";
  const auto [ratio, low, high] = speedup_figures(comparison);
  if (comparison.verdict == Verdict::faster && outputs_differ(comparison)) {
    const std::string interval = comparison.ci95 ? fmt::format(" [{}, {}]", low, high) : "";
    return fmt::format("{}x{} with other outputs", ratio, interval);
  }
  const std::string rounds = describe_missing_rounds(comparison);
  std::vector<std::string> asides;
  if (may_be_slower(comparison))
    asides.emplace_back(metric_info(comparison.metric).is_energy() ? "maybe more" : "maybe slower");
  if (!rounds.empty()) asides.push_back(rounds);
  if (comparison.doubt == Doubt::thin_tail) asides.emplace_back("too few samples");
  // With these two doubts, the interval alone would promise a verdict.
  if (comparison.doubt == Doubt::withheld) asides.emplace_back("withheld");
  if (comparison.doubt == Doubt::means_disagree) asides.emplace_back("means disagree");
  std::string text = fmt::format("{}x {}", ratio, verdict_word(comparison));
  if (!asides.empty()) text += fmt::format(" ({})", join(asides, ", "));
  return comparison.ci95 && rounds.empty() ? fmt::format("{} [{}, {}]", text, low, high) : text;
}

}  // namespace infermeter
