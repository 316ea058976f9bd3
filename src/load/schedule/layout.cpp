#include "load/schedule/layout.hpp"

#include <cmath>

#include "stats/interval.hpp"

namespace infermeter::load {

Layout choose_layout(const LoadPlan& plan, const LoadCase& load_case,
                     std::optional<std::int64_t> requests, std::int64_t contenders, Seconds latency,
                     Restarts restarts) {
  contenders = std::max<std::int64_t>(1, contenders);
  Layout layout;
  // By Little's law, the requests in flight are the rate times the latency.
  layout.in_flight = load_case.rate
                         ? std::min(load_case.concurrency,
                                    to_count(std::ceil(*load_case.rate * latency.count()) + 1))
                         : load_case.concurrency;
  std::int64_t expected = requests.value_or(endless);
  if (const auto limit = plan.time_limit()) {
    const double rate = load_case.rate.value_or(static_cast<double>(layout.in_flight) /
                                                std::max(latency.count(), 1e-5));
    expected =
        std::min(expected, to_count(rate * limit->count() / static_cast<double>(contenders)));
  }
  const bool one_by_one = layout.in_flight == 1 && !load_case.rate;
  layout.trims = !one_by_one && expected >= block_depth * layout.in_flight;
  Layout block_a_start = layout;
  block_a_start.blocks = std::min(restarts.starts, requests.value_or(endless));
  block_a_start.trims =
      layout.trims && expected / block_a_start.blocks >= block_depth * layout.in_flight;
  block_a_start.paired = contenders == 1 || block_a_start.blocks > 1;
  if (contenders == 1 || restarts.alone) return block_a_start;
  // A count of requests comes first, so that a time limit cuts the rounds short, not the pairing.
  const std::int64_t planned = requests.value_or(expected);
  const std::int64_t length = block_depth * layout.in_flight;
  if (one_by_one) {
    layout.blocks = std::max<std::int64_t>(2, planned);
  } else if (expected >= 2 * length) {
    // At a fixed rate blocks are as long as a verdict allows, since a queue needs time to build.
    layout.blocks =
        planned / std::max(length, expected / (load_case.rate ? least_rounds : most_blocks));
  }
  layout.paired = layout.blocks > 1;
  return layout.blocks < restarts.starts ? block_a_start : layout;
}

}  // namespace infermeter::load
