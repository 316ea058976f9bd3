#include "load/case_result.hpp"

#include <algorithm>
#include <cmath>

#include "measure/diagnose.hpp"
#include "stats/lower_bounds.hpp"
#include "stats/verdict.hpp"

namespace infermeter::load {
namespace {

void compare(const LoadPlan& plan, const CaseTally& tally, const Tally& baseline, const Tally& side,
             CaseResult& result) {
  const Tally* first = tally.sides.data();
  const bool side_fails = side.gave_up() || fails_much_more(side.requests, baseline.requests);
  const bool baseline_fails =
      baseline.gave_up() || fails_much_more(baseline.requests, side.requests);
  for (const auto& [name, series] :
       {std::pair{"latency", &Tally::latency}, {"ttft", &Tally::ttft}, {"tpot", &Tally::tpot}}) {
    auto comparison = judge((baseline.*series).rounds(), (side.*series).rounds(), plan.judging,
                            tally.paired(), result.measuring_time);
    if (!comparison) continue;
    comparison->baseline = baseline.row.name;
    comparison->contender = side.row.name;
    comparison->metric = name;
    const auto is_bound = [&, metric = name](const Tally& one) {
      return is_lower_bound(result.contenders[static_cast<std::size_t>(&one - first)], metric,
                            plan.judging.statistic);
    };
    // A side that may be slower than it looks can only be called the slower one.
    if (((side_fails || is_bound(side)) && comparison->verdict != Verdict::slower) ||
        ((baseline_fails || is_bound(baseline)) && comparison->verdict != Verdict::faster)) {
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

/// A server that reports no cached tokens is taken to have had none: some leave out a count of
/// zero.
void check_caches(const Tally& baseline, const Tally& side, CaseResult& result) {
  if (baseline.input_tokens == 0 || side.input_tokens == 0) return;
  const auto share = [](const Tally& one) {
    return static_cast<double>(one.cached_tokens.value_or(0)) /
           static_cast<double>(one.input_tokens);
  };
  const auto describe = [&](const Tally& one) {
    return one.cached_tokens ? fmt::format("{:.0f}%", 100 * share(one)) : "none that it reports";
  };
  // What counts is the part of the prompts that is left to compute: 2% against 8% is four times.
  const double more = 1 - std::min(share(baseline), share(side));
  const double less = 1 - std::max(share(baseline), share(side));
  if (more - less < std::max(0.02, 0.1 * more)) return;
  warn(
      result, "prefix-cache",
      "of their prompt tokens, {} took {} from the server's cache and {} {}, so they did different "
      "work. Unless the cache is what you compare, add --unique-prompts.",
      baseline.row.name, describe(baseline), side.row.name, describe(side));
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
         "the server is ignoring the field: check its name.{}",
         baseline.row.name, side.row.name, shared,
         setting(baseline.row.settings, "use_pe") == setting(side.row.settings, "use_pe")
             ? ""
             : " vllm-omni reads extra_params.apply_pe in place of use_pe.");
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

void check_untimed_requests(const Tally& side, CaseResult& result) {
  const std::string& name = side.row.name;
  if (side.requests.unfinished) {
    warn(result, "unfinished",
         "--max-time ended the case with {} of the requests to {} unfinished. Each counts with the "
         "time that it had taken, so a figure marked ≥ is a lower bound. Raise --max-time, or find "
         "out why the server stalls.",
         *side.requests.unfinished, name);
  }
  if (side.requests.suspended) {
    warn(result, "client-suspended",
         "the client stood still during {} of the requests to {}, which are therefore no samples. "
         "Keep it running if the slowest requests matter.",
         *side.requests.suspended, name);
  }
  if (side.warm_up_cut_off) {
    warn(result, "unsettled",
         "the warm-up of {} did not end in time, so the figures may include the server's set-up. "
         "Raise --max-time.",
         name);
  }
}

void check_side(const LoadPlan& plan, const LoadCase& point, const CaseTally& tally,
                const Tally& side, CaseResult& result) {
  const std::string& name = side.row.name;
  const Seconds typical = side.requests.sum.value_or(Seconds{}) / timed_count(side.requests);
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
      static_cast<double>(side.rated_ok) / side.span.count() / (1 - failure_rate(side.requests));
  const double chance =
      plan.arrivals == Arrivals::even ? 0 : 3 / std::sqrt(static_cast<double>(side.rated_ok));
  if (point.rate && tally.layout && side.rated_ok > 0 &&
      (side.growth.is_unbounded() ||
       (tally.layout->trims && served < *point.rate * (0.9 - chance)))) {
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

/// The flag whose value ended the case.
const char* limiting_flag(const LoadPlan& plan, const CaseTally& tally) {
  if (plan.max_time && plan.max_time == plan.time_limit() &&
      (plan.duration || tally.elapsed() >= *plan.max_time))
    return "--max-time";
  return plan.duration ? "--duration" : "--requests";
}

/// How to have `needed` requests sent to each side. Blocks are laid out for the requests that are
/// expected to fit in a time limit, so a count that is large enough is not always enough.
std::string advise_more(const LoadPlan& plan, const CaseTally& tally, std::int64_t needed) {
  const std::int64_t sent = std::ranges::max_element(tally.sides, {}, &Tally::sent)->sent();
  if (!plan.time_limit())
    return fmt::format("use --requests {} or more", needed > sent ? needed : 2 * sent);
  const char* limit = plan.max_time == plan.time_limit() ? "--max-time" : "--duration";
  if (needed <= std::max(sent, plan.requests.value_or(0)) || (plan.duration && !plan.requests))
    return fmt::format("raise {}", limit);
  return fmt::format("use --requests {} or more, and a {} that allows them", needed, limit);
}

void check_arrangement(const LoadPlan& plan, const CaseTally& tally, std::size_t prompts,
                       CaseResult& result) {
  const std::vector<const Tally*> sides = tally.measured();
  if (sides.empty() || !tally.layout) return;
  const std::int64_t block = block_depth * tally.layout->in_flight;
  if (!tally.paired() && sides.size() > 1) {
    warn(result, "unpaired",
         "the contenders ran one after another, so drift counts as a difference: {}.",
         tally.layout->blocks > 1 ? "one went on while another was down"
                                  : "to alternate, " + advise_more(plan, tally, 10 * block));
  }
  if (!tally.layout->trims && tally.layout->in_flight > 1) {
    warn(result, "no-steady-state",
         "the figures include the ramp and the drain, which flatter a server. To leave them out, "
         "{}.",
         advise_more(plan, tally, block));
  }
  std::map<Value, std::int64_t> sent_to;
  for (const Tally* side : sides)
    sent_to[side->row.details.value_or(Params{})["url"]] += side->sent();
  const bool repeats = plan.cases.size() > 1 || std::ranges::any_of(sent_to, [&](auto& server) {
                         return std::cmp_greater(server.second, prompts);
                       });
  const bool said = std::ranges::count(result.warnings, "prefix-cache", &Warning::code) > 0;
  if ((plan.api == Api::chat || plan.api == Api::completions) && !plan.unique_prompts && repeats &&
      !said) {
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
  result.statistic = plan.judging.statistic;
  result.measuring_time = tally.elapsed();
  for (const Tally& side : tally.sides)
    result.contenders.push_back(side.summarize(plan, tally.finished));
  const std::vector<const Tally*> sides = tally.measured();
  for (std::size_t i = 1; i < sides.size(); ++i) {
    compare(plan, tally, *sides[0], *sides[i], result);
    check_caches(*sides[0], *sides[i], result);
    check_same_work(*sides[0], *sides[i], result);
  }
  if (sides.size() > 1 && sides[0] != tally.sides.data() &&
      result.contenders[0].status == Status::failed) {
    warn(result, "baseline-failed", "{} failed, so {} is the baseline.", tally.sides[0].row.name,
         sides[0]->row.name);
  }
  diagnose_comparisons(result, limiting_flag(plan, tally));
  for (const Tally& side : tally.sides) check_untimed_requests(side, result);
  for (const Tally* side : sides) check_side(plan, point, tally, *side, result);
  check_arrangement(plan, tally, prompts, result);
  return result;
}

}  // namespace infermeter::load
