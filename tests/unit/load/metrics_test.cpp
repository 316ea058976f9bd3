// These tests judge simulated servers on their tails and their rates.
#include "judge/gates.hpp"
#include "load/simulated_server.hpp"
#include "model/lookups.hpp"
#include "report/answer.hpp"
#include "stats/tail.hpp"
#include "sys/variables.hpp"

namespace infermeter::load {
namespace {

LoadPlan plan_judging(const char* metric, Statistic statistic, std::int64_t requests) {
  LoadPlan plan;
  plan.names_metric = true;
  plan.judging.metric = metric;
  plan.judging.statistic = statistic;
  plan.requests = requests;
  return plan;
}

/// Four workers serve requests whose times scatter by half, and of which one in 200 stalls.
Verdict verdict_on_noisy_servers(const LoadCase& point, LoadPlan plan, double slowness,
                                 std::uint64_t seed) {
  Random random(seed, 1);
  SimulatedServer server(4, [&, phase = 6 * random.uniform()](Seconds now) {
    const double stall = random.below(200) == 0 ? 2 : 1;
    return 10ms * stall * std::exp((0.1 * std::sin(phase + now.count())) + (0.5 * random.normal()));
  });
  server.slowness = slowness;
  plan.order_seed = seed;
  return comparison_for(simulate(server, point, plan, 2), "1")->verdict;
}

// docs/benchmarks.md has the figures for TRIALS=1000.
TEST(LoadMetrics, IdenticalSidesSeldomDifferAndAThirdIsFound) {
  const std::int64_t trials = to_integer(variable("TRIALS")).value_or(10);
  for (const LoadCase& point :
       {LoadCase{1, {}, "one at a time"}, {8, {}, "eight at once"}, {4096, 150, "at a rate"}}) {
    for (const auto& [metric, statistic] :
         {std::pair{"latency", Statistic::p99}, {"throughput", Statistic::median}}) {
      // A server that keeps up with a rate has that rate for its throughput, however slow it is.
      if (point.rate && statistic != Statistic::p99) continue;
      const LoadPlan plan = plan_judging(metric, statistic, 5000);
      std::int64_t different = 0;
      std::int64_t found = 0;
      for (std::uint64_t seed = 0; std::cmp_less(seed, trials); ++seed) {
        const Verdict alike = verdict_on_noisy_servers(point, plan, 1, seed);
        different += alike == Verdict::faster || alike == Verdict::slower ? 1 : 0;
        found += verdict_on_noisy_servers(point, plan, 1.3, seed) == Verdict::slower ? 1 : 0;
      }
      fmt::print("{}, {}: {} different and {} found, of {}\n", point.name, metric, different, found,
                 trials);
      EXPECT_LE(different, std::max<std::int64_t>(2, trials * 65 / 1000));
      EXPECT_GE(found, trials * 8 / 10);
    }
  }
}

TEST(LoadMetrics, SidesThatAreSlowestOnTheSameRequestsSeldomDiffer) {
  const std::int64_t trials = to_integer(variable("TRIALS")).value_or(100);
  std::int64_t different = 0;
  for (std::uint64_t seed = 0; std::cmp_less(seed, trials); ++seed) {
    Random random(seed, 2);
    std::array sides{Series(Statistic::p99), Series(Statistic::p99)};
    for (std::int64_t request = 0; request < samples_for_a_tail(Statistic::p99); ++request) {
      const double length = std::exp(random.normal());
      for (Series& side : sides)
        side.add(request / 2, 0, length * std::exp(0.05 * random.normal()));
    }
    const Estimate estimate =
        estimate_speedup(sides[0].scored_rounds(Statistic::p99),
                         sides[1].scored_rounds(Statistic::p99), Statistic::p99, true);
    different += std::abs(estimate.value) > estimate.half_width.value_or(0) ? 1 : 0;
  }
  fmt::print("{} of {} intervals miss 1\n", different, trials);
  EXPECT_LE(different, trials * 65 / 1000);
}

TEST(LoadMetrics, ATailIsJudgedWhereTheMediansAreEqual) {
  std::int64_t served = 0;
  SimulatedServer server(1, [](Seconds) { return 10ms; });
  server.extra = [&](std::size_t contender) {
    return contender == 1 && ++served % 20 == 0 ? 30ms : 0ms;
  };
  LoadPlan plan = plan_judging("latency", Statistic::p99, 2000);
  plan.judging.gates.slowdown = 0.1;
  CaseResult result = simulate(server, 1, plan);
  apply_gates(result, plan.judging);
  EXPECT_NEAR(result.comparisons.at(0).speedup, 0.25, 1e-6);
  EXPECT_EQ(result.gates->at(0).outcome, infermeter::Outcome::fail);
  EXPECT_THAT(state_answer(std::array{&std::as_const(result)}, {}), HasSubstr("by p99 latency"));
}

TEST(LoadMetrics, ATailOfFewSamplesHasNoIntervalAndPassesNoGate) {
  SimulatedServer server(1, [](Seconds) { return 10ms; });
  LoadPlan plan = plan_judging("latency", Statistic::p99, 999);
  plan.judging.gates.slowdown = 0.1;
  CaseResult result = simulate(server, 1, plan);
  apply_gates(result, plan.judging);
  EXPECT_EQ(result.comparisons.at(0).doubt, Doubt::thin_tail);
  EXPECT_FALSE(result.comparisons.at(0).ci95);
  EXPECT_FALSE(result.contenders[0].metrics.at("latency").ci95);
  EXPECT_EQ(result.gates->at(0).outcome, infermeter::Outcome::undecided);
  plan.requests = 1000;
  EXPECT_EQ(simulate(server, 1, plan).comparisons.at(0).verdict, Verdict::same);
}

TEST(LoadMetrics, ThroughputCountsTheTimeOfRareStalls) {
  std::int64_t served = 0;
  SimulatedServer server(1, [](Seconds) { return 10ms; });
  server.extra = [&](std::size_t contender) {
    return contender == 1 && ++served % 10 == 0 ? 100ms : 0ms;
  };
  LoadPlan plan = plan_judging("throughput", Statistic::median, 400);
  plan.judging.gates.slowdown = 0.1;
  CaseResult result = simulate(server, 1, plan);
  apply_gates(result, plan.judging);
  EXPECT_NEAR(result.contenders[1].metrics.at("throughput").mean, 50, 1e-6);
  EXPECT_NEAR(comparison_for(result, "1")->speedup, 0.5, 1e-6);
  EXPECT_EQ(result.gates->at(0).outcome, infermeter::Outcome::fail);
}

TEST(LoadMetrics, NoGoodputHasNoRatioAndFailsTheGate) {
  SimulatedServer server(1, [](Seconds) { return 10ms; });
  server.slowness = 2;
  LoadPlan plan = plan_judging("goodput", Statistic::median, 40);
  plan.objectives["latency"] = 15ms;
  plan.judging.gates.slowdown = 0.1;
  CaseResult result = simulate(server, 1, plan);
  apply_gates(result, plan.judging);
  EXPECT_EQ(comparison_for(result, "1"), nullptr);
  EXPECT_THAT(warning_of(result, "metric-missing"), HasSubstr("met --slo"));
  EXPECT_EQ(result.gates->at(0).outcome, infermeter::Outcome::fail);
}

}  // namespace
}  // namespace infermeter::load
