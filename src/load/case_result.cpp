#include <algorithm>
#include <cmath>

#include "judge/capacities.hpp"
#include "judge/comparisons.hpp"
#include "judge/stopping.hpp"
#include "load/apis/api.hpp"
#include "load/request_stats.hpp"
#include "model/lookups.hpp"

namespace infermeter::load {
namespace {

/// A made-up prompt may be off by this share of its length.
constexpr double length_tolerance = 0.03;

/// A server that reports no cached tokens is taken to have had none: some leave out a count of
/// zero.
void check_caches(const RequestStats& baseline, const RequestStats& contender, bool repeats,
                  CaseResult& result) {
  if (baseline.input_tokens == 0 || contender.input_tokens == 0) return;
  const auto share = [](const RequestStats& one) {
    return static_cast<double>(one.cached_tokens.value_or(0)) /
           static_cast<double>(one.input_tokens);
  };
  const auto describe = [&](const RequestStats& one) {
    return one.cached_tokens ? fmt::format("{:.0f}%", 100 * share(one)) : "none that it reports";
  };
  // What counts is the part of the prompts that is left to compute: 2% against 8% is four times.
  const double more = 1 - std::min(share(baseline), share(contender));
  const double less = 1 - std::max(share(baseline), share(contender));
  if (more - less < std::max(0.02, 0.1 * more)) return;
  warn(
      result, WarningCode::prefix_cache,
      "of their prompt tokens, {} took {} from the server's cache and {} {}, so they did different "
      "work. {}",
      baseline.row.name, describe(baseline), contender.row.name, describe(contender),
      repeats ? "Unless the cache is what you compare, add --unique-prompts."
              : "Each filled its own part of the cache, so that is a difference between them.");
}

void check_same_work(const RequestStats& baseline, const RequestStats& contender,
                     CaseResult& result) {
  std::int64_t shared = 0;
  std::int64_t identical = 0;
  for (const auto& [number, digest] : contender.image_digests) {
    const auto theirs = baseline.image_digests.find(number);
    if (theirs == baseline.image_digests.end()) continue;
    ++shared;
    identical += theirs->second == digest ? 1 : 0;
  }
  if (shared > 0 && identical == shared) {
    warn(result, WarningCode::no_effect,
         "{} and {} returned identical images for all {} prompts compared. If they should differ, "
         "the server is ignoring the field: check its name.{}",
         baseline.row.name, contender.row.name, shared,
         setting(baseline.row.settings, "use_pe") == setting(contender.row.settings, "use_pe")
             ? ""
             : " vllm-omni reads extra_params.apply_pe in place of use_pe.");
  }
  const LengthCheck& theirs = baseline.input_lengths;
  const LengthCheck& own = contender.input_lengths;
  // Each side is held against what was asked of it, since the two may have got different counts.
  if (theirs.requests > 0 && own.requests > 0 &&
      std::abs((own.each(own.counted) / own.each(own.asked)) -
               (theirs.each(theirs.counted) / theirs.each(theirs.asked))) > length_tolerance) {
    warn(result, WarningCode::lengths_differ,
         "{} counts {:.0f} tokens in a prompt and {} {:.0f}. They get the same text, so their "
         "tokenizers or "
         "templates differ; compare times, and not tokens a second.",
         contender.row.name, own.each(own.counted), baseline.row.name, theirs.each(theirs.counted));
  }
  if (baseline.counted_replies == 0 || contender.counted_replies == 0) return;
  const auto length = [](const RequestStats& one) {
    return static_cast<double>(one.output_tokens) / static_cast<double>(one.counted_replies);
  };
  if (std::abs(length(contender) - length(baseline)) > 0.05 * length(baseline)) {
    warn(result, WarningCode::lengths_differ,
         "{} writes {:.0f} tokens a reply and {} {:.0f}. Compare ttft and tpot, or fix the length, "
         "as with --set ignore_eos=true.",
         contender.row.name, length(contender), baseline.row.name, length(baseline));
  }
}

void check_lengths(const RequestStats& contender, CaseResult& result) {
  if (const LengthCheck& input = contender.input_lengths;
      input.distance > input.requests &&
      input.each(input.distance) > length_tolerance * input.each(input.asked)) {
    warn(result, WarningCode::lengths_missed,
         "{} counted {:.0f} tokens in a prompt where {:.0f} were asked for, and prompts are off by "
         "{:.0f} on average. "
         "Its template may be longer than that, or it may cut prompts short.",
         contender.row.name, input.each(input.counted), input.each(input.asked),
         input.each(input.distance));
  }
  if (const LengthCheck& output = contender.output_lengths; output.missed > 0) {
    warn(result, WarningCode::lengths_missed,
         "{} of {} replies of {} had another length than was asked for: {:.1f} tokens on average, "
         "and not {:.1f}. "
         "It may not honour ignore_eos, or its context may be too short; compare ttft and tpot.",
         output.missed, output.requests, contender.row.name, output.each(output.counted),
         output.each(output.asked));
  }
}

/// Says why a measured contender has no verdict on the metric that the user chose.
void check_judged_metric(const LoadPlan& plan, const ContenderResult& row, CaseResult& result) {
  const std::string& metric = plan.judging.metric;
  if (metric == "goodput" && row.goodput == 0) {
    warn(result, WarningCode::metric_missing,
         "no request to {} met --slo, so its goodput has no ratio to another. Lower the load.",
         row.name);
  } else if (row.metric(metric) == nullptr) {
    warn(result, WarningCode::metric_missing, "{} has no {}, so it gets no verdict on that. {}",
         row.name, metric,
         metric_info(metric).is_rate()
             ? "Send more requests."
             : "It takes streamed replies and, for tpot, two tokens or more with their count.");
  }
}

void check_untimed_requests(const RequestStats& contender, CaseResult& result) {
  const std::string& name = contender.row.name;
  if (contender.requests.unfinished) {
    warn(result, WarningCode::unfinished,
         "--max-time ended the case with {} of the requests to {} unfinished. Outside a ramp or "
         "drain, each counts with the time that it had taken, so a figure marked ≥ is a lower "
         "bound. Raise --max-time, or find "
         "out why the server stalls.",
         *contender.requests.unfinished, name);
  }
  if (contender.requests.suspended) {
    warn(result, WarningCode::client_suspended,
         "the client stood still during {} of the requests to {}, which are therefore no samples. "
         "Keep it running if the slowest requests matter.",
         *contender.requests.suspended, name);
  }
  if (contender.warm_up_cut_off) {
    warn(result, WarningCode::unsettled,
         "the warm-up of {} did not end in time, so the figures may include the server's set-up. "
         "Raise --max-time.",
         name);
  }
}

void check_load(const LoadPlan& plan, const LoadCase& point, const CaseStats& stats,
                const RequestStats& contender, CaseResult& result) {
  ContenderResult& row = result.contenders[stats.index_of(contender)];
  const std::string& name = row.name;
  const Seconds typical = contender.requests.sum.value_or(Seconds{}) / contender.requests.timed();
  if (const double busy = contender.cpu_use.busy / contender.cpu_use.wall;
      contender.cpu_use.wall > Seconds{0.1} && busy > 0.9) {
    warn(result, WarningCode::client_saturated,
         "the client was busy {:.0f}% of the time for {}, so it may be the limit. Raise --threads "
         "from {}, or give it more cores.",
         100 * std::min(busy, 1.0), name, stats.threads);
  } else if (contender.lag / contender.sent() > std::max(Seconds{0.002}, 0.05 * typical)) {
    warn(result, WarningCode::client_saturated,
         "the client sent requests to {} {} late on average, which counts as latency. Raise "
         "--threads, or give it a core of its own.",
         name, format_duration(contender.lag / contender.sent()));
  }
  // Poisson arrivals stray from their rate by chance, the more so the fewer they are.
  const double served =
      static_cast<double>(contender.rated_ok) / contender.span.count() / (1 - failure_rate(row));
  const double chance =
      plan.arrivals == Arrivals::even ? 0 : 3 / std::sqrt(static_cast<double>(contender.rated_ok));
  if (row.attainment) row.meets_slo = *row.attainment >= plan.attainment - 1e-9;
  const char* pace_flag = point.speed ? "--speed" : "--rate";
  // A trace's rate is only its average.
  if (point.rate && stats.layout && contender.rated_ok > 0 &&
      (contender.growth.is_unbounded() ||
       (stats.layout->trims && !point.speed && served < *point.rate * (0.9 - chance)))) {
    if (row.meets_slo) row.meets_slo = false;
    warn(result, WarningCode::overloaded,
         "{} served {} of {} requests a second, so its latency grows with the length of the run. "
         "Lower {}.",
         name, format_quantity(served), format_quantity(*point.rate), pace_flag);
  }
  const auto& [early, late] = contender.halves;
  constexpr std::int64_t enough = 30;
  if (point.rate && stats.layout && std::min(early.count(), late.count()) >= enough) {
    const bool blocks_too_short =
        stats.layout->blocks > 1 &&
        *point.rate * late.median() > 2 * static_cast<double>(stats.layout->in_flight);
    // The load of a trace may well rise by itself.
    if ((late.median() > 1.3 * early.median() && !point.speed) || blocks_too_short) {
      warn(result, WarningCode::queueing,
           "requests queue at {}, and the queue is emptied before it levels off, so a longer run "
           "would be slower. Measure it alone and for longer, or lower {}.",
           name, pace_flag);
    }
  }
  check_judged_metric(plan, row, result);
}

void check_replies(const LoadPlan& plan, const RequestStats& contender, CaseResult& result) {
  const std::string& name = contender.row.name;
  check_lengths(contender, result);
  if (!contender.other_size.empty()) {
    warn(result, WarningCode::image_size,
         "{} returned images of {}, which is not the size asked for. Use a size that it supports.",
         name, contender.other_size);
  }
  if (find_api(plan.api).generates_text && contender.counted_replies < contender.requests.ok) {
    warn(result, WarningCode::no_usage,
         "{} does not say how many tokens it wrote, and chunks are not tokens, so token figures "
         "are missing. Use chunk_gap.",
         name);
  }
  if (contender.requests.resent > 0) {
    warn(result, WarningCode::resent,
         "{} had just closed the connection for {} of its requests, which went again on a new one.",
         name, contender.requests.resent);
  }
}

/// Returns the flag whose value ended the case.
const char* limiting_flag(const LoadPlan& plan, const CaseStats& stats) {
  if (plan.max_time && plan.max_time == plan.time_limit() &&
      (plan.duration || stats.elapsed() >= *plan.max_time))
    return "--max-time";
  return plan.duration ? "--duration" : "--requests";
}

/// Says how to have `needed` requests sent to each contender. Blocks are laid out for the requests
/// that are expected to fit in a time limit, so a count that is large enough is not always enough.
std::string advise_more(const LoadPlan& plan, const CaseStats& stats, std::int64_t needed) {
  const std::int64_t sent =
      std::ranges::max_element(stats.contenders, {}, &RequestStats::done)->done;
  if (!plan.time_limit())
    return fmt::format("use --requests {} or more", needed > sent ? needed : 2 * sent);
  const char* limit = plan.max_time == plan.time_limit() ? "--max-time" : "--duration";
  if (needed <= std::max(sent, plan.requests.value_or(0)) || (plan.duration && !plan.requests))
    return fmt::format("raise {}", limit);
  return fmt::format("use --requests {} or more, and a {} that allows them", needed, limit);
}

ComparisonSetup comparison_setup(const LoadPlan& plan, const CaseStats& stats) {
  ComparisonSetup setup;
  setup.baseline = stats.index_of(*stats.measured()[0]);
  setup.paired = stats.paired();
  setup.outputs = stats.outputs;
  setup.rounds_flags = limiting_flag(plan, stats);
  if (setup.paired) return setup;
  const std::int64_t ten_blocks = 10 * block_depth * stats.layout->in_flight;
  setup.pairing_advice = stats.layout->blocks > 1
                             ? "one went on while another was down"
                             : "to alternate, " + advise_more(plan, stats, ten_blocks);
  return setup;
}

void check_arrangement(const LoadPlan& plan, const CaseStats& stats,
                       std::optional<std::int64_t> distinct, CaseResult& result) {
  if (stats.measured().empty() || (!stats.layout && !plan.find_capacity)) return;
  if (stats.layout && !stats.layout->trims && stats.layout->in_flight > 1) {
    warn(result, WarningCode::no_steady_state,
         "the figures include the ramp and the drain, which flatter a server. To leave them out, "
         "{}.",
         advise_more(plan, stats, block_depth * stats.layout->in_flight));
  }
  const bool repeats = plan.cases.size() > 1 || stats.repeats_prompts(distinct);
  const bool said = result.has_warning(WarningCode::prefix_cache);
  if (find_api(plan.api).generates_text && distinct && repeats && !said) {
    warn(result, WarningCode::prefix_cache,
         "a server saw prompts more than once, and may have answered from its prefix cache. Add "
         "--unique-prompts.");
  }
}

}  // namespace

CaseResult case_result(const LoadPlan& plan, const LoadCase& point, const CaseStats& stats,
                       std::optional<std::int64_t> distinct) {
  CaseResult result{point.name, point.params, CaseKind::load};
  result.statistic = plan.judging.statistic;
  if (plan.names_metric) result.metric = plan.judging.metric;
  if (plan.find_capacity) result.metric = "capacity";
  if (!plan.objectives.empty()) result.slo = {plan.objectives, plan.attainment};
  result.measuring_time = stats.elapsed();
  if (plan.judging.gates.slowdown && (plan.until_decided || plan.ci_width) && !plan.find_capacity)
    result.look_confidence = confidence_of_every_look;
  for (const RequestStats& contender : stats.contenders)
    result.contenders.push_back(contender.summarize(plan, stats.finished));
  const std::vector<const RequestStats*> contenders = stats.measured();
  for (std::size_t i = 1; i < contenders.size(); ++i) {
    check_caches(*contenders[0], *contenders[i], distinct.has_value(), result);
    check_same_work(*contenders[0], *contenders[i], result);
  }
  if (!contenders.empty())
    (plan.find_capacity ? compare_capacities : add_comparisons)(result, plan.judging,
                                                                comparison_setup(plan, stats));
  // A search overloads the server, and gives requests up, on purpose.
  for (const RequestStats& contender : stats.contenders) {
    if (!plan.find_capacity) check_untimed_requests(contender, result);
  }
  for (const RequestStats* contender : contenders) {
    if (!plan.find_capacity) check_load(plan, point, stats, *contender, result);
    check_replies(plan, *contender, result);
    if (const auto& reason = contender->why_no_energy)
      warn(result, WarningCode::not_profiled, "{} has no energy: {}.", contender->row.name,
           *reason);
  }
  check_arrangement(plan, stats, distinct, result);
  return result;
}

}  // namespace infermeter::load
