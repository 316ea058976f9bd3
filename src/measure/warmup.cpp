#include "measure/warmup.hpp"

#include <algorithm>

#include "stats/distribution.hpp"
#include "stats/trend.hpp"

namespace infermeter {
namespace {

/// TorchScript optimises on its second and third call, and CUDA graph trees record on the second.
constexpr std::int64_t early_calls = 2;
constexpr std::size_t turns_to_judge = 6;

/// Returns twice the calls that it took for a turn to come within 2% of the final speed.
std::int64_t calls_enough(std::span<const double> medians, std::span<const std::int64_t> calls) {
  const auto last_half = medians.subspan(medians.size() / 2);
  const double settled = 1.02 * median_of({last_half.begin(), last_half.end()});
  const auto first = std::ranges::find_if(medians, [&](double time) { return time <= settled; });
  const auto turn = static_cast<std::size_t>(first - medians.begin());
  return turn == 0 ? calls[0] : std::min(2 * calls[turn - 1], calls.back());
}

}  // namespace

WarmupOutcome warm_up(Worker& worker, Seconds first_call, const WarmupRules& rules) {
  WarmupOutcome outcome{{}, first_call};
  Warmup& summary = outcome.summary;
  std::vector<double> medians;
  std::vector<std::int64_t> calls_made;
  Seconds steady_time{};
  while (!rules.calls || summary.calls < *rules.calls) {
    const bool early = summary.calls < early_calls;
    TurnRequest request = early ? TurnRequest{} : size_turn(outcome.call_time, rules.pace, 0);
    request.rewarm = 0;
    if (rules.calls) request.calls = std::min(request.calls, *rules.calls - summary.calls);
    Turn turn = worker.take_turn(
        request, early ? rules.early_limit : turn_limit(rules.limit, request, outcome.call_time));

    outcome.call_time =
        Seconds{median_of(turn.samples["latency"])} + (turn.untimed / request.calls);
    summary.calls += request.calls;
    summary.time += turn.elapsed;
    if (rules.calls || summary.calls < early_calls) continue;

    medians.push_back(outcome.call_time.count());
    calls_made.push_back(summary.calls);
    steady_time += turn.elapsed;
    // Slow calls may use up the budget before there are enough of them to tell.
    if (medians.size() >= turns_to_judge) summary.stable = has_settled(medians);
    if (summary.stable == true || steady_time >= rules.budget) break;
  }
  if (summary.stable == true) outcome.calls_enough = calls_enough(medians, calls_made);
  return outcome;
}

}  // namespace infermeter
