#include "load/case_result.hpp"

#include <algorithm>
#include <cmath>

#include "measure/diagnose.hpp"
#include "stats/verdict.hpp"

namespace infermeter::load {
namespace {

void compare(const LoadPlan& plan, const Tally& baseline, const Tally& side, bool paired,
             CaseResult& result) {
  const bool side_fails = side.gave_up() || fails_much_more(side.requests, baseline.requests);
  const bool baseline_fails =
      baseline.gave_up() || fails_much_more(baseline.requests, side.requests);
  for (const auto& [name, series] :
       {std::pair{"latency", &Tally::latency}, {"ttft", &Tally::ttft}, {"tpot", &Tally::tpot}}) {
    auto comparison = judge((baseline.*series).rounds(), (side.*series).rounds(), plan.judging,
                            paired, result.measuring_time);
    if (!comparison) continue;
    comparison->baseline = baseline.row.name;
    comparison->contender = side.row.name;
    comparison->metric = name;
    if ((side_fails && comparison->verdict != Verdict::slower) ||
        (baseline_fails && comparison->verdict != Verdict::faster)) {
      comparison->verdict = Verdict::inconclusive;
      comparison->time_to_settle.reset();
    }
    result.comparisons.push_back(std::move(*comparison));
  }
  if (side_fails || baseline_fails) {
    warn(result, "failures-differ",
         "{} fails much more often than {}, so it cannot be called as fast or faster. Fix its "
         "failures first.",
         (side_fails ? side : baseline).row.name, (side_fails ? baseline : side).row.name);
  }
}

void check_same_work(const Tally& baseline, const Tally& side, CaseResult& result) {
  std::int64_t shared = 0;
  std::int64_t identical = 0;
  for (const auto& [number, digest] : side.image_digests) {
    const auto theirs = baseline.image_digests.find(number);
    if (theirs == baseline.image_digests.end()) continue;
    ++shared;
    identical += theirs->second == digest ? 1 : 0;
  }
  if (shared > 0 && identical == shared) {
    warn(result, "no-effect",
         "{} and {} returned identical images for all {} prompts compared. If they should differ, "
         "the server is ignoring the field: check its name.",
         baseline.row.name, side.row.name, shared);
  }
  if (baseline.counted_replies == 0 || side.counted_replies == 0) return;
  const auto length = [](const Tally& one) {
    return static_cast<double>(one.output_tokens) / static_cast<double>(one.counted_replies);
  };
  if (std::abs(length(side) - length(baseline)) > 0.05 * length(baseline)) {
    warn(result, "lengths-differ",
         "{} writes {:.0f} tokens a reply and {} {:.0f}. Compare ttft and tpot, or fix the length, "
         "as with --set ignore_eos=true.",
         side.row.name, length(side), baseline.row.name, length(baseline));
  }
}

void check_side(const LoadPlan& plan, const LoadCase& point, const CaseTally& tally,
                const Tally& side, CaseResult& result) {
  const std::string& name = side.row.name;
  const Seconds typical = side.requests.sum.value_or(Seconds{}) / side.requests.ok;
  if (const double busy = side.exertion.busy / side.exertion.wall;
      side.exertion.wall > Seconds{0.1} && busy > 0.9) {
    warn(result, "client-saturated",
         "the client was busy {:.0f}% of the time for {}, so it may be the limit. Raise --threads "
         "from {}, or give it more cores.",
         100 * std::min(busy, 1.0), name, tally.threads);
  } else if (side.lag / side.sent() > std::max(Seconds{0.002}, 0.05 * typical)) {
    warn(result, "client-saturated",
         "the client sent requests to {} {} late on average, which counts as latency. Raise "
         "--threads, or give it a core of its own.",
         name, format_duration(side.lag / side.sent()));
  }
  // Poisson arrivals stray from their rate by chance, the more so the fewer they are.
  const double served =
      static_cast<double>(side.steady_ok) / side.span.count() / (1 - failure_rate(side.requests));
  const double chance =
      plan.arrivals == Arrivals::even ? 0 : 3 / std::sqrt(static_cast<double>(side.steady_ok));
  if (point.rate && tally.layout && tally.layout->trims && served < *point.rate * (0.9 - chance)) {
    warn(result, "overloaded",
         "{} served {} of {} requests a second, so its latency grows with the length of the run. "
         "Lower --rate.",
         name, format_quantity(served), format_quantity(*point.rate));
  }
  const auto& [early, late] = side.halves;
  constexpr std::int64_t enough = 30;
  if (point.rate && tally.layout && std::min(early.count(), late.count()) >= enough) {
    const bool blocks_too_short =
        tally.layout->blocks > 1 &&
        *point.rate * late.median().count() > 2 * static_cast<double>(tally.layout->in_flight);
    if (late.median() > 1.3 * early.median() || blocks_too_short) {
      warn(result, "queueing",
           "requests queue at {}, and the queue is emptied before it levels off, so a longer run "
           "would be slower. Measure it alone and for longer, or lower --rate.",
           name);
    }
  }
  if (!side.other_size.empty()) {
    warn(result, "image-size",
         "{} returned images of {}, which is not the size asked for. Use a size that it supports.",
         name, side.other_size);
  }
  if ((plan.api == Api::chat || plan.api == Api::completions) &&
      side.counted_replies < side.requests.ok) {
    warn(result, "no-usage",
         "{} does not say how many tokens it wrote, and chunks are not tokens, so token figures "
         "are missing. Use chunk_gap.",
         name);
  }
  if (side.requests.resent > 0) {
    warn(result, "resent",
         "{} requests to {} met a connection that it had just closed, and were sent again on a new "
         "one.",
         side.requests.resent, name);
  }
}

void check_arrangement(const LoadPlan& plan, const CaseTally& tally, std::size_t prompts,
                       CaseResult& result) {
  const std::vector<const Tally*> sides = tally.measured();
  if (sides.empty() || !tally.layout) return;
  const std::int64_t block = block_depth * tally.layout->in_flight;
  if (!tally.paired() && sides.size() > 1) {
    warn(result, "unpaired",
         "the contenders ran one after another, so drift counts as a difference: {}.",
         tally.layout->blocks > 1
             ? "one went on while another was down"
             : fmt::format("to alternate, use --requests {} or more", 10 * block));
  }
  if (!tally.layout->trims && tally.layout->in_flight > 1) {
    warn(result, "no-steady-state",
         "the figures include the ramp and the drain, which flatter a server. Use --requests {} or "
         "more.",
         block);
  }
  std::map<Value, std::int64_t> sent_to;
  for (const Tally* side : sides)
    sent_to[side->row.details.value_or(Params{})["url"]] += side->sent();
  const bool repeats = plan.cases.size() > 1 || std::ranges::any_of(sent_to, [&](auto& server) {
                         return std::cmp_greater(server.second, prompts);
                       });
  if ((plan.api == Api::chat || plan.api == Api::completions) && !plan.unique_prompts && repeats) {
    warn(result, "prefix-cache",
         "a server saw prompts more than once, and may have answered from its prefix cache. Add "
         "--unique-prompts.");
  }
}

}  // namespace

CaseResult case_result(const LoadPlan& plan, const LoadCase& point, const CaseTally& tally,
                       std::size_t prompts) {
  CaseResult result;
  result.name = point.name;
  result.params = point.params;
  result.kind = "load";
  result.measuring_time = tally.elapsed();
  for (const Tally& side : tally.sides)
    result.contenders.push_back(side.summarize(plan, tally.finished));
  const std::vector<const Tally*> sides = tally.measured();
  for (std::size_t i = 1; i < sides.size(); ++i) {
    compare(plan, *sides[0], *sides[i], tally.paired(), result);
    check_same_work(*sides[0], *sides[i], result);
  }
  diagnose_comparisons(result, plan.duration ? "--duration" : "--requests");
  for (const Tally* side : sides) check_side(plan, point, tally, *side, result);
  check_arrangement(plan, tally, prompts, result);
  return result;
}

}  // namespace infermeter::load
