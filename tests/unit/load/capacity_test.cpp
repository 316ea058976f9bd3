// These tests search the capacity of simulated servers, whose true one a long run tells.
#include <iostream>

#include "judge/gates.hpp"
#include "load/server_metrics.hpp"
#include "model/lookups.hpp"
#include "simulated_server.hpp"
#include "sys/variables.hpp"

namespace infermeter::load {
namespace {

using namespace std::chrono_literals;

struct KnownServer {
  const char* name;
  std::size_t workers;
  double scatter;  ///< This is the standard deviation of the logarithm of a request's time.
  Seconds limit;

  [[nodiscard]] SimulatedServer start(Random& random) const {
    return {workers, [&random, *this](Seconds /*now*/) {
              return 20ms * std::exp(scatter * random.normal());
            }};
  }

  /// Bisects on long runs of one plain queue, which shares no code with the search.
  [[nodiscard]] double true_capacity() const {
    constexpr int requests = 300'000;
    double low = 1;
    double high = 50 * static_cast<double>(workers);
    while (high / low > 1.002) {
      const double rate = std::sqrt(low * high);
      Random random(7);
      std::vector<double> free_at(workers);
      double now = 0;
      int misses = 0;
      for (int i = 0; i < requests; ++i) {
        now -= std::log(1 - random.uniform()) / rate;
        double& end = *std::ranges::min_element(free_at);
        end = std::max(now, end) + (0.02 * std::exp(scatter * random.normal()));
        misses += end - now > limit.count() ? 1 : 0;
      }
      (misses <= requests / 20 ? low : high) = rate;
    }
    return low;
  }
};

constexpr std::array known_servers{
    KnownServer{"one worker", 1, 0.5, 100ms}, KnownServer{"one steady worker", 1, 0, 60ms},
    KnownServer{"four workers", 4, 0.5, 80ms},
    KnownServer{"one worker, a limit that only a growing queue passes", 1, 0.3, 60s},
    KnownServer{"sixteen workers, a loose limit", 16, 0.3, 200ms}};

CaseResult search_on(SimulatedServer& server, Seconds limit, std::size_t contenders,
                     std::uint64_t seed = 1, Seconds time = 600s) {
  LoadPlan plan;
  plan.find_capacity = true;
  plan.until_decided = false;
  plan.objectives = {{"latency", limit}};
  plan.max_time = time * contenders;
  plan.max_error_rate = 1;
  plan.order_seed = seed;
  return simulate(server, {4096, {}, "capacity", {}}, plan, contenders);
}

Capacity first_capacity(const CaseResult& result) {
  return result.contenders[0].capacity.value_or(Capacity{});
}

// docs/benchmarks.md has the figures for TRIALS=100.
TEST(Capacity, TheIntervalSeldomMissesTheTruth) {
  const std::int64_t trials = to_integer(variable("TRIALS")).value_or(3);
  for (const KnownServer& known : known_servers) {
    const double truth = known.true_capacity();
    std::int64_t held = 0;
    std::int64_t near = 0;
    for (std::int64_t trial = 0; trial < trials; ++trial) {
      const auto seed = static_cast<std::uint64_t>(1000 * trial);
      Random random(seed, 1);
      SimulatedServer server = known.start(random);
      const Capacity found = first_capacity(search_on(server, known.limit, 1, seed));
      const auto [low, high] = found.ci95.value_or(std::array{0.0, 0.0});
      held += low <= truth && truth <= high ? 1 : 0;
      near += std::abs((found.rate.value_or(0) / truth) - 1) <= 0.1 ? 1 : 0;
    }
    std::cout << fmt::format("{}: {:.1f} a second; held in {} and within 10% in {} of {}\n",
                             known.name, truth, held, near, trials);
    EXPECT_GE(held, trials * 9 / 10) << known.name;
    EXPECT_GE(near, trials * 9 / 10) << known.name;
  }
}

TEST(Capacity, ASearchOutOfTimeSeldomClaimsMoreThanTheTruth) {
  const std::int64_t trials = to_integer(variable("TRIALS")).value_or(5);
  for (const KnownServer& known : known_servers) {
    const double truth = known.true_capacity();
    std::int64_t bounds = 0;
    std::int64_t held = 0;
    double worst = 0;
    for (std::int64_t trial = 0; trial < trials; ++trial) {
      for (const Seconds time : {0.3s, 0.5s, 1.0s, 1.5s, 2.0s, 3.0s, 5.0s}) {
        const auto seed = static_cast<std::uint64_t>(1000 * trial);
        Random random(seed, 1);
        SimulatedServer server = known.start(random);
        const Capacity found = first_capacity(search_on(server, known.limit, 1, seed, time));
        if (!found.is_lower_bound()) continue;
        const double share = found.rate.value_or(0) / truth;
        ++bounds;
        held += share <= 1 ? 1 : 0;
        worst = std::max(worst, share);
      }
    }
    std::cout << fmt::format(
        "{}: {} of {} lower bounds held; the highest was {:.2f} of the truth\n", known.name, held,
        bounds, worst);
    EXPECT_GT(bounds, 0) << known.name;
    EXPECT_GE(held, bounds * 95 / 100) << known.name;
  }
}

TEST(Capacity, ASlowerServerCarriesLess) {
  Random random(1);
  SimulatedServer server = KnownServer{"", 4, 0.3, {}}.start(random);
  server.slowness = 2;
  const CaseResult result = search_on(server, 400ms, 2);
  const Comparison& ratio = *comparison_for(result, "1");
  EXPECT_EQ(ratio.metric, "capacity");
  EXPECT_EQ(ratio.verdict, Verdict::slower);
  EXPECT_NEAR(ratio.speedup, 0.48, 0.05);
}

TEST(Capacity, NoRateMeetsALimitBelowTheIdleLatency) {
  SimulatedServer server(1, [](Seconds /*now*/) { return 20ms; });
  const CaseResult result = search_on(server, 10ms, 1);
  EXPECT_FALSE(first_capacity(result).rate);
  EXPECT_TRUE(contains(warning_of(result, "no-capacity"), "no rate meets the limits"));
  EXPECT_LE(server.log.size(), 48U);
}

TEST(Capacity, ASearchOutOfTimeGivesNoInterval) {
  SimulatedServer server(64, [](Seconds /*now*/) { return 20ms; });
  const CaseResult result = search_on(server, 100ms, 1, 1, 1s);
  EXPECT_FALSE(first_capacity(result).ci95);
  EXPECT_TRUE(contains(warning_of(result, "no-capacity"), "Raise --max-time"));
}

TEST(Capacity, ALowerBoundCannotShowThatItIsBelowAFigure) {
  CaseResult result{.contenders = {{.status = Status::ok}}};
  result.contenders[0].capacity = {.rate = 10, .limited_by = Ceiling::time};
  Judging judging;
  judging.gates.assertions = {parse_assertion("capacity>5"), parse_assertion("capacity<20")};
  apply_gates(result, judging);
  const std::vector<GateResult> gates = result.gates.value_or(std::vector<GateResult>{});
  EXPECT_EQ(gates.at(0).outcome, Outcome::pass);
  EXPECT_EQ(gates.at(1).outcome, Outcome::fail);
  EXPECT_TRUE(contains(gates.at(1).message, "is at least 10"));
}

TEST(ServerMetrics, CountersGiveTheirGrowthAndGaugesTheirHighest) {
  const auto reading = [](int queue_time, int preemptions, double use) {
    return parse_server_metrics(fmt::format(
        "# HELP vllm:num_preemptions_total 9\r\n"
        "vllm:num_preemptions_total{{model=\"a }} 7\"}} {0} 1700000000\r\n"
        "vllm:num_preemptions_total{{model=\"b\"}} {0}\nvllm:num_preemptions_created 5e9\n"
        "vllm:request_queue_time_seconds_sum {1}\nvllm:kv_cache_usage_perc {2}\n"
        "vllm:num_requests_waiting NaN\n",
        preemptions, queue_time, use));
  };
  ServerMetricsLog log;
  EXPECT_FALSE(log.summarize());
  log.add(reading(100, 10, 0), reading(110, 11, 0.75), 20, 4s);
  log.add(reading(500, 50, 0), reading(520, 52, 0.5), 20, 6s);
  const ServerMetrics found = log.summarize().value_or(ServerMetrics{});
  EXPECT_EQ(found.mean_queue, 3);
  EXPECT_EQ(found.preemptions, 6);
  EXPECT_EQ(found.cache_use, 0.75);
  EXPECT_FALSE(found.waiting);
}

}  // namespace
}  // namespace infermeter::load
