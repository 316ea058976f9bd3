// These tests arrange requests for simulated servers, on a simulated clock.
#include <cmath>

#include "interval_trials.hpp"
#include "judge/gates.hpp"
#include "load/simulated_server.hpp"
#include "sys/files.hpp"

namespace infermeter::load {
namespace {

TEST(LoadRunner, RampAndDrainStayOutOfTheSteadyFigures) {
  for (const std::size_t workers : {1U, 16U}) {
    for (const std::int64_t requests : {170, 500, 1700}) {
      SimulatedServer server(workers, [](Seconds) { return 10ms; });
      LoadPlan plan;
      plan.requests = requests;
      const ContenderResult row = simulate(server, 16, plan).contenders[1];
      EXPECT_EQ(row.requests.value_or(Requests{}).ok, requests);
      EXPECT_NEAR(row.metrics.at("latency").mean / 0.01, 16.0 / static_cast<double>(workers), 1e-6);
      EXPECT_NEAR(row.throughput.value_or(0), 100.0 * static_cast<double>(workers), 1e-3);
    }
  }
}

TEST(LoadRunner, DriftRarelyLooksLikeADifference) {
  // The last figure bounds the half-width, as a multiple of the estimates' scatter. Single requests
  // come near Student's t. In blocks, the interval counts drift that the balanced order cancels.
  for (const auto& [concurrency, requests, widest] :
       {std::tuple{1, 100, 2.8}, {4, 160, 9.0}, {4, 800, 6.0}}) {
    int different = 0;
    IntervalTrials intervals(1);
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
      Random random(seed);
      SimulatedServer server(2, [&, phase = 6 * random.uniform()](Seconds now) {
        return Seconds{0.01 *
                       std::exp((0.3 * std::sin(phase + now.count())) + (0.05 * random.normal()))};
      });
      LoadPlan plan;
      plan.requests = requests;
      plan.order_seed = seed + 1000;
      const Comparison comparison = simulate(server, concurrency, plan).comparisons.at(0);
      intervals.add(comparison);
      const Verdict verdict = comparison.verdict;
      different += verdict == Verdict::faster || verdict == Verdict::slower ? 1 : 0;
    }
    EXPECT_LE(different, 15) << concurrency << " " << requests;
    EXPECT_LE(intervals.mean_half_width() / intervals.scatter(), widest) << requests;
  }
}

/// Runs a gate of 2% for up to 500 rounds. Each of the trials has its own seed.
CaseResult gate_two_servers(double slowness, double noise, std::uint64_t seed,
                            std::uint64_t trials) {
  Random random(seed);
  SimulatedServer server(1, [&](Seconds) { return 10ms * std::exp(noise * random.normal()); });
  server.slowness = slowness;
  LoadPlan plan;
  plan.requests = 500;
  plan.until_decided = true;
  plan.judging.gates.slowdown = 0.02;
  plan.order_seed = seed + trials;
  CaseResult result = simulate(server, 1, plan);
  apply_gates(result, plan.judging);
  return result;
}

/// Counts each outcome of that gate.
std::map<infermeter::Outcome, int> gate_servers(double slowness, std::uint64_t trials) {
  std::map<infermeter::Outcome, int> counts;
  for (std::uint64_t seed = 0; seed < trials; ++seed)
    ++counts[gate_two_servers(slowness, 0.05, seed, trials).gates->at(0).outcome];
  return counts;
}

TEST(LoadGate, StoppingOnAPassSeldomCallsAlikeServersDifferent) {
  constexpr int trials = 400;
  int different = 0;
  for (std::uint64_t seed = 0; seed < trials; ++seed) {
    const Verdict verdict = gate_two_servers(1, 0.15, seed, trials).comparisons.at(0).verdict;
    different += verdict == Verdict::faster || verdict == Verdict::slower ? 1 : 0;
  }
  fmt::print("{} of {} were called different\n", different, trials);
  EXPECT_LE(different, 0.05 * trials);
}

TEST(LoadGate, AContenderJustAtTheLimitSeldomFails) {
  constexpr int trials = 400;
  const int failures = gate_servers(1.02, trials)[infermeter::Outcome::fail];
  fmt::print("{} of {} gates failed\n", failures, trials);
  EXPECT_LE(failures, 0.05 * trials);
}

TEST(LoadGate, ItDecidesContendersThatAreClearOfTheLimit) {
  EXPECT_EQ(gate_servers(1, 20)[infermeter::Outcome::pass], 20);
  EXPECT_EQ(gate_servers(1.04, 20)[infermeter::Outcome::fail], 20);
}

TEST(LoadRunner, ADurationIsSharedAndItsRoundsAreBounded) {
  for (const std::int64_t concurrency : {1, 8}) {
    SimulatedServer server(8, [](Seconds) { return 1ms; });
    LoadPlan plan;
    plan.duration = 10s;
    const CaseResult result = simulate(server, concurrency, plan);
    EXPECT_NEAR(result.measuring_time / 10s, 1, 0.02);
    EXPECT_THAT(result.comparisons.at(0).rounds, testing::AllOf(testing::Ge(10), testing::Le(501)));
  }
}

TEST(LoadRunner, MaxTimeEndsABlockOnAServerThatHasSlowedDown) {
  SimulatedServer server(8, [](Seconds now) { return now < 1s ? 1ms : 100ms; });
  LoadPlan plan;
  plan.requests = 1'000'000;
  plan.max_time = 10s;
  // What is in flight at the limit still finishes.
  EXPECT_NEAR(simulate(server, 8, plan).measuring_time / 1s, 10.1, 0.11);
}

TEST(LoadRunner, TheLastArrivalsOfAnOverloadAreSamples) {
  for (const Arrivals arrivals : {Arrivals::even, Arrivals::poisson}) {
    SimulatedServer server(1, [](Seconds) { return 100ms; });
    LoadPlan plan;
    plan.duration = 10s;
    plan.arrivals = arrivals;
    const ContenderResult row = simulate(server, at_rate(20), plan, 1).contenders[0];
    std::ranges::sort(server.log);
    EXPECT_EQ(row.metrics.at("latency").max, server.log.back());
    EXPECT_NEAR(row.metrics.at("latency").p95 / quantile(server.log, 0.95), 1, 0.01);
    EXPECT_NEAR(row.throughput.value_or(0), 10, 0.1);
  }
}

TEST(LoadRunner, ARequestThatOutlastsTheDurationIsASampleAndCostsThroughput) {
  int served = 0;
  SimulatedServer server(4, [&](Seconds) { return ++served == 20 ? 12s : 10ms; });
  LoadPlan plan;
  plan.duration = 10s;
  const ContenderResult row = simulate(server, {4, {}, "case", {}}, plan, 1).contenders[0];
  EXPECT_NEAR(row.metrics.at("latency").max / 12, 1, 1e-9);
  EXPECT_NEAR(row.throughput.value_or(0), 300, 20);
}

TEST(LoadRunner, AStalledRequestIsUnfinishedAndMakesLowerBounds) {
  int served = 0;
  SimulatedServer server(1, [&](Seconds) { return ++served == 52 ? 500s : 10ms; });
  LoadPlan plan;
  plan.requests = 1000;
  plan.max_time = 2s;
  CaseResult result = simulate(server, {1, {}, "case", {}}, plan, 1);
  const ContenderResult& row = result.contenders[0];
  EXPECT_NEAR(result.measuring_time / 1s, 3, 1e-6);
  EXPECT_EQ(row.requests->ok, 50);
  EXPECT_EQ(row.requests->failed, 0);
  EXPECT_EQ(row.requests->unfinished, 1);
  EXPECT_NEAR(row.metrics.at("latency").max, 2.5, 1e-6);
  EXPECT_THAT(row.metrics.at("latency").lower_bounds,
              testing::Optional(ElementsAre("mean", "p99", "max")));
  EXPECT_THAT(warning_of(result, "unfinished"), HasSubstr("1 of the requests"));

  plan.judging.gates.assertions = {parse_assertion("p95<1s"), parse_assertion("max<10s")};
  apply_gates(result, plan.judging);
  EXPECT_EQ(result.gates->at(0).outcome, infermeter::Outcome::pass);
  EXPECT_EQ(result.gates->at(1).outcome, infermeter::Outcome::fail);
}

TEST(LoadRunner, ALowerBoundIsNeverCalledFaster) {
  int served = 0;
  SimulatedServer server(1, [&](Seconds) { return ++served == 200 ? 500s : 100ms; });
  LoadPlan plan;
  plan.requests = 1000;
  plan.max_time = 19.8s;
  plan.judging.statistic = Statistic::mean;
  plan.judging.threshold = 0.5;
  EXPECT_EQ(simulate(server, 1, plan).comparisons.at(0).verdict, Verdict::inconclusive);
}

TEST(LoadRunner, QuickRepliesAtALowRateNeitherHangNorBurst) {
  for (const Arrivals arrivals : {Arrivals::even, Arrivals::poisson}) {
    SimulatedServer server(1, [](Seconds) { return 100us; });
    LoadPlan plan;
    plan.duration = 9s;
    plan.arrivals = arrivals;
    simulate(server, at_rate(10), plan, 2);
    EXPECT_THAT(server.log.size(), testing::AllOf(testing::Ge(65), testing::Le(92)));
  }
}

TEST(LoadRunner, OneContendersStallLeavesTheOthersTheirTime) {
  int served = 0;
  SimulatedServer server(1, [&](Seconds) { return ++served == 4 ? 500s : 10ms; });
  LoadPlan plan;
  plan.requests = 1000;
  plan.max_time = 6s;
  const CaseResult result = simulate(server, {1, {}, "case", {}}, plan, 3);
  std::vector<std::int64_t> successes;
  for (const ContenderResult& row : result.contenders) successes.push_back(row.requests->ok);
  std::ranges::sort(successes);
  EXPECT_THAT(successes, ElementsAre(0, testing::Ge(199), testing::Ge(199)));
  EXPECT_NEAR(result.measuring_time / 1s, 6, 0.03);
}

TEST(LoadRunner, AShortPoissonRunIsCalledOverloadedOnlyIfItIs) {
  const auto alarms = [](double load, std::size_t workers, double scatter) {
    int count = 0;
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
      Random random(seed + 500);
      SimulatedServer server(workers,
                             [&](Seconds) { return 1s * std::exp(scatter * random.normal()); });
      LoadPlan plan;
      plan.requests = 24;
      plan.order_seed = seed;
      count += warning_of(simulate(server, at_rate(load), plan, 1), "overloaded").empty() ? 0 : 1;
    }
    return count;
  };
  EXPECT_GE(alarms(2, 1, 0.1), 95);
  EXPECT_LE(alarms(0.5, 1, 0.1), 3);
  EXPECT_LE(alarms(20, 1000, 1), 3);
}

TEST(LoadRunner, AdviceNeverAsksForFewerRequestsThanWereSent) {
  // A slow warm-up makes the layout expect few requests, and then very many fit.
  SimulatedServer server(4, [](Seconds now) { return now < 1s ? 1s : 1ms; });
  LoadPlan plan;
  plan.duration = 4s;
  const CaseResult result = simulate(server, 4, plan);
  ASSERT_GT(result.contenders[0].requests->ok, 400);
  EXPECT_THAT(warning_of(result, "unpaired"), HasSubstr("raise --duration"));
  EXPECT_THAT(warning_of(result, "no-steady-state"), HasSubstr("raise --duration"));
}

TEST(LoadRunner, AJournalOfVersion1GivesItsFiguresAndCountsEachRequestOnce) {
  const std::string path = fmt::format("{}/first-journal-{}", testing::TempDir(), ::getpid());
  const std::string line =
      "R\t0\t0\t0\t0\t0\t1\t0\t900\t900\t900\t100\t5\t3\t\t\t\t\t\t\t400\t400\n";
  write_atomically(path, "infermeter journal 1 job\nL\t0\t1\t1\t0\t1\n" + line + line);
  LoadPlan plan;
  plan.cases.resize(1);
  LoadState state(plan, std::vector<ContenderResult>(1));
  EXPECT_EQ(Journal::digest_in(path), "job");
  state.resume(path, std::vector<std::string>(1));
  const ContenderResult row = state.cases[0].contenders[0].summarize(plan, true);
  EXPECT_EQ(row.requests->ok, 1);
  EXPECT_NEAR(row.metrics.at("tpot").median * 1e9, 400, 1e-6);
  EXPECT_NEAR(row.throughput.value_or(0), 1e9 / 900, 1e-3);
  ::unlink(path.c_str());
}

TEST(Endpoint, AKeyIsExposedOnlyOnItsWayToAnotherMachineWithoutTls) {
  ::setenv("KEY_FOR_A_TEST", "sk-123456789", 1);
  ::setenv("no_proxy", "*", 1);
  const auto exposed = [](const char* url, std::vector<std::string> headers = {}) {
    LoadPlan plan;
    plan.key_variable = "KEY_FOR_A_TEST";
    plan.headers = std::move(headers);
    Secrets secrets;
    return Endpoint(plan, {"side", url, {}}, {}, secrets).exposed_key();
  };
  EXPECT_EQ(exposed("http://other.example"), "KEY_FOR_A_TEST");
  EXPECT_EQ(exposed("http://127.0.0.1.example"), "KEY_FOR_A_TEST");
  EXPECT_EQ(exposed("http://other.example", {"Authorization:"}), "");
  for (const char* safe : {"https://other.example", "localhost:1", "127.0.0.2:1", "[::1]:1"})
    EXPECT_EQ(exposed(safe), "") << safe;
}

}  // namespace
}  // namespace infermeter::load
