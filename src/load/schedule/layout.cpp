#include "load/schedule/layout.hpp"

#include <cmath>

#include "stats/interval.hpp"

namespace infermeter::load {

Layout choose_layout(const LoadPlan& plan, const LoadCase& point,
                     std::optional<std::int64_t> requests, std::int64_t contenders,
                     Seconds latency) {
  contenders = std::max<std::int64_t>(1, contenders);
  Layout layout;
  // Little's law.
  layout.in_flight = point.rate ? std::min(point.concurrency,
                                           to_count(std::ceil(*point.rate * latency.count()) + 1))
                                : point.concurrency;
  std::int64_t expected = requests.value_or(endless);
  if (const auto limit = plan.time_limit()) {
    const double rate = point.rate.value_or(static_cast<double>(layout.in_flight) /
                                            std::max(latency.count(), 1e-5));
    expected =
        std::min(expected, to_count(rate * limit->count() / static_cast<double>(contenders)));
  }
  const bool one_by_one = layout.in_flight == 1 && !point.rate;
  layout.trims = !one_by_one && expected >= block_depth * layout.in_flight;
  if (contenders == 1) return layout;
  // By the count where there is one, so that a time limit cuts the rounds short and not the
  // pairing.
  const std::int64_t planned = requests.value_or(expected);
  const std::int64_t length = block_depth * layout.in_flight;
  if (one_by_one) {
    layout.blocks = std::max<std::int64_t>(2, planned);
  } else if (expected >= 2 * length) {
    // At a fixed rate they are as long as a verdict allows, since a queue needs time to build.
    layout.blocks =
        planned / std::max(length, expected / (point.rate ? least_rounds : most_blocks));
  }
  layout.paired = layout.blocks > 1;
  return layout;
}

}  // namespace infermeter::load
