// These cover what makes a verdict come soon: stopping, warm-up, cores and the watch on the host.
#include <atomic>
#include <cmath>
#include <set>
#include <thread>

#include "device/cores.hpp"
#include "device/pinning.hpp"
#include "fake_bench.hpp"
#include "judge/comparisons.hpp"
#include "stats/trend.hpp"

namespace infermeter {
namespace {

using testing::Contains;
using testing::Not;

/// Each call has noise of its own, and each process keeps a factor for life.
FakeBench::Behaviour noisy_pair(double ratio, double call_noise, double process_noise) {
  return [=, random = Random(1),
          offsets = std::array<double, 2>{}](const FakeBench::Call& call) mutable {
    double& offset = offsets.at(call.contender);
    if (call.number == 1) offset = process_noise * random.normal();
    return Seconds{2e-3 * (call.contender == 0 ? ratio : 1) *
                   std::exp(offset + (call_noise * random.normal()))};
  };
}

TEST(Stopping, ALargeDifferenceEndsSoonAndACloseOneGoesOn) {
  FakeBench large(2, noisy_pair(2, 0.03, 0.01));
  const CaseResult soon = large.run()[0];
  EXPECT_EQ(soon.comparisons.at(0).repeats, 4);
  EXPECT_EQ(soon.look_confidence, 0.99);
  EXPECT_LT(large.now(), 2s);

  FakeBench close(2, noisy_pair(1.02, 0.03, 0.01));
  EXPECT_EQ(close.run()[0].comparisons.at(0).verdict, Verdict::faster);
  EXPECT_GT(close.now(), 3 * large.now());
}

TEST(Stopping, TimeGoesWhereTheVarianceIs) {
  const auto rounds_in_a_repeat = [](double call_noise, double process_noise) {
    FakeBench bench(2, noisy_pair(1.01, call_noise, process_noise));
    const Comparison comparison = bench.run()[0].comparisons.at(0);
    return comparison.rounds / comparison.repeats;
  };
  EXPECT_LE(rounds_in_a_repeat(0.01, 0.05), 6);
  EXPECT_GE(rounds_in_a_repeat(0.2, 0), 12);
}

TEST(Stopping, ALongerTimeIsSpentOnACaseThatStaysOpen) {
  FakeBench bench(2, noisy_pair(1, 0.01, 0.05));
  bench.study.judging.threshold = 0.001;
  bench.study.schedule.max_time = 100s;
  EXPECT_GT(bench.run()[0].measuring_time, 80s);
}

TEST(Stopping, ABusyHostGetsOvertimeUnlessTheTimeWasTyped) {
  const auto width_of = [](double other_cores, bool typed) {
    FakeBench bench(2, noisy_pair(2, 0.05, 0.3));
    bench.load_time = 1s;
    bench.host_times = [=](Seconds now) { return CoreTimes{2, now * (2 - other_cores)}; };
    bench.study.schedule.max_time_is_strict = typed;
    const auto [low, high] = bench.run()[0].comparisons.at(0).ci95.value();
    return high / low;
  };
  EXPECT_LE(width_of(1, false), 1.25);
  EXPECT_GT(width_of(1, true), 1.25);
  EXPECT_GT(width_of(0, false), 1.25);
}

TEST(Stopping, ATypedWidthIsReachedWhateverTheDifference) {
  FakeBench bench(2, noisy_pair(2, 0.01, 0.002));
  bench.study.schedule.ci_width_is_typed = true;
  const CaseResult result = bench.run()[0];
  const auto [low, high] = result.comparisons.at(0).ci95.value();
  EXPECT_LE(std::sqrt(high / low), 1.005);
  EXPECT_FALSE(result.look_confidence);
}

TEST(Stopping, InconclusiveSaysWhy) {
  const auto doubt_of = [](double call_noise, double process_noise, Seconds max_time) {
    FakeBench bench(2, noisy_pair(1, call_noise, process_noise));
    bench.study.judging.threshold = 0.001;
    bench.study.schedule.max_time = max_time;
    bench.study.schedule.max_time_is_strict = true;
    return bench.run()[0].comparisons.at(0).doubt.value_or(Doubt::withheld).word();
  };
  EXPECT_EQ(doubt_of(0.01, 0.05, 10s), "processes-differ");
  EXPECT_EQ(doubt_of(0.3, 0, 10s), "noisy-rounds");
  EXPECT_EQ(doubt_of(0.01, 0, 100ms), "few-rounds");
}

TEST(WarmUp, LaterProcessesGetWhatTheFirstTurnedOutToNeed) {
  for (const std::int64_t slow_calls : {0, 12}) {
    std::map<std::int64_t, std::int64_t> calls;
    FakeBench bench(1, [&](const FakeBench::Call& call) {
      calls[call.process] = call.number;
      return 50ms + (5ms * std::max<std::int64_t>(0, slow_calls - call.number));
    });
    bench.study.schedule.iterations = 30;
    const ContenderResult row = bench.run()[0].contenders[0];
    EXPECT_EQ(row.metrics.at("latency").max, 0.05);
    EXPECT_EQ(calls.at(1) < calls.at(0), slow_calls == 0);
  }
}

TEST(Cores, ContendersShareARoundsCoreAndAllCoresGetTheirTurn) {
  FakeBench bench(2, noisy_pair(1, 0, 0));
  std::vector<int> cores;
  bench.on_turn = [&](const TurnRequest& request, Turn& /*turn*/) {
    if (request.core >= 0) cores.push_back(request.core);
  };
  bench.run();
  for (std::size_t i = 0; i < cores.size(); i += 2) EXPECT_EQ(cores[i], cores.at(i + 1));
  EXPECT_THAT(std::set(cores.begin(), cores.end()), ElementsAre(2, 5, 7));
}

TEST(Cores, ACoreThatIsTakenIsLeftAloneForAWhile) {
  CoreRotation rotation({0, 1});
  const int taken = rotation.next();
  rotation.avoid_current();
  for (int round = 0; round < 20; ++round) EXPECT_EQ(rotation.next(), 1 - taken);
  EXPECT_FALSE(rotation.is_crowded());
  rotation.avoid_current();
  EXPECT_EQ(rotation.next(), 1 - taken);
  EXPECT_TRUE(rotation.is_crowded());
}

TEST(Cores, PinningKeepsThePoolOffTheCallersCoreAndFreesNewThreads) {
  const std::vector<int> all = allowed_cores();
  if (all.size() < 2) GTEST_SKIP() << "this needs two cores";
  std::atomic<int> stage = 0;
  const auto cores_at = [&](int wanted, std::vector<int>& seen) {
    return std::jthread([&stage, &seen, wanted] {
      while (stage < wanted) std::this_thread::yield();
      seen = allowed_cores();
    });
  };
  std::vector<int> of_pool;
  std::vector<int> of_newcomer;
  std::jthread pool = cores_at(1, of_pool);
  std::jthread newcomer;
  {
    const Pinning pinning(all[0], std::array{own_threads().back()});
    EXPECT_THAT(allowed_cores(), ElementsAre(all[0]));
    newcomer = cores_at(2, of_newcomer);
    stage = 1;
    pool.join();
  }
  stage = 2;
  newcomer.join();
  EXPECT_EQ(of_pool, std::vector(all.begin() + 1, all.end()));
  EXPECT_EQ(of_newcomer, all);
  EXPECT_EQ(allowed_cores(), all);
}

TEST(Cores, WorkInThreadsThatHaveEndedIsNeverPinned) {
  ThreadUse alone;
  alone.add({.span = 10ms, .caller_time = 10ms});
  EXPECT_EQ(alone.pool(), std::vector<pid_t>{});
  alone.add({.span = 10s, .caller_time = 10s, .others_time = 1s});
  EXPECT_FALSE(alone.pool());

  ThreadUse asleep;
  asleep.add({.span = 10ms, .caller_time = 1ms});
  EXPECT_FALSE(asleep.pool());
}

TEST(HostLoad, OnlyTheAllowedCoresCount) {
  constexpr std::string_view text =
      "cpu  9 9 9 900 9 9 9 900 0 0\ncpu0 1 0 1 500 0 0 0 7 0 0\n"
      "cpu1 1 0 1 100 50 0 0 20 0 0\ncpu10 1 0 1 200 0 0 0 30 0 0\nintr 1 2 3 4 5 6 7 8 9\n";
  const CoreTimes times = parse_core_times(text, std::array{1, 10}).value();
  EXPECT_NEAR(times.idle.count(), 3.5, 1e-9);
  EXPECT_NEAR(times.stolen.count(), 0.5, 1e-9);
  EXPECT_FALSE(parse_core_times(text, std::array{3}));
  EXPECT_FALSE(parse_core_times("cpu0 0 0 0 0 0 0 0 0 0 0\n", std::array{0}));
}

/// Contender 0 is twice as slow. In one turn of five, `victim` waits as long again for its core.
CaseResult beside_others(double other_cores, std::size_t victim) {
  std::size_t running = 0;
  std::int64_t turns = 0;
  FakeBench bench(2, [&](const FakeBench::Call& call) {
    running = call.contender;
    return call.contender == 0 ? 2ms : 1ms;
  });
  bench.study.schedule.repeats = 1;
  bench.host_times = [&](Seconds now) { return CoreTimes{2, now * (2 - other_cores)}; };
  bench.on_turn = [&](const TurnRequest& request, Turn& turn) {
    turn.contention = {.span = turn.elapsed, .waited = 0s};
    if (request.core < 0 || running != victim || ++turns % 5 != 0) return;
    turn.contention = {.span = 2 * turn.elapsed, .waited = turn.elapsed, .preemptions = 1};
    for (double& sample : turn.samples["latency"]) sample *= 2;
  };
  return bench.run()[0];
}

TEST(HostLoad, DisturbedRoundsAreSetAsideForBothSidesWhoeverSuffered) {
  for (const std::size_t victim : {0U, 1U}) {
    const CaseResult result = beside_others(1, victim);
    const auto marks = [&](std::size_t row) {
      std::vector<bool> found;
      for (const Round& round : result.contenders[row].metrics.at("latency").rounds)
        found.push_back(round.disturbed == true);
      return found;
    };
    EXPECT_EQ(marks(0), marks(1));
    EXPECT_THAT(marks(0), Contains(true));
    EXPECT_NEAR(result.comparisons.at(0).speedup, 2, 1e-9);
    const auto rounds = [&](std::size_t row) {
      return result.contenders[row].metric("latency")->rounds;
    };
    EXPECT_GT(
        std::abs(estimate_speedup(rounds(0), rounds(1), Statistic::mean, true).value - std::log(2)),
        0.1);
    // A slow call is a sample all the same.
    EXPECT_EQ(result.contenders[victim].metrics.at("latency").max, victim == 0 ? 4e-3 : 2e-3);
    EXPECT_GT(result.contenders[victim].interference.value().preemptions, 0);
    EXPECT_EQ(result.contenders[1 - victim].interference.value().waited, 0);
    EXPECT_THAT(result.warnings.at(0).message, HasSubstr("kept 1.0 of 2 cores busy"));
  }
}

TEST(HostLoad, WaitingForItsOwnThreadsIsAContendersOwnCost) {
  const CaseResult result = beside_others(0, 1);
  EXPECT_THAT(codes_of(result), Not(Contains("host-busy")));
  EXPECT_EQ(result.comparisons.at(0).rounds,
            std::ssize(result.contenders[0].metrics.at("latency").rounds));
}

TEST(TwoSpeeds, AVerdictThatContradictsTheMediansIsExplained) {
  // Its fast turns are the fewer, but hold most of its calls.
  std::int64_t turns = 0;
  FakeBench bench(2, [&](const FakeBench::Call& call) {
    return call.contender == 0 ? 22us : (turns % 40 < 14 ? 15us : 1300us);
  });
  bench.on_turn = [&](const TurnRequest& /*request*/, Turn& /*turn*/) { ++turns; };
  bench.study.schedule.max_time = 100s;
  bench.study.schedule.repeats = 5;
  const CaseResult result = bench.run()[0];
  EXPECT_LT(result.contenders[1].metrics.at("latency").median, 22e-6);
  EXPECT_EQ(result.comparisons.at(0).verdict, Verdict::slower);
  EXPECT_THAT(codes_of(result), testing::IsSupersetOf({"medians-disagree", "bimodal"}));
}

TEST(TwoSpeeds, OnlyAContenderWithThreadsToSpareIsToldToUseFewer) {
  for (const auto& [backend, device, advice] : {std::tuple{"torch", "cpu", "fewer threads"},
                                                {"cpp", "cpu", "a quiet machine"},
                                                {"torch", "cuda:0", "an idle GPU"}}) {
    std::int64_t turns = 0;
    FakeBench bench(1, [&](const auto& /*call*/) { return turns % 40 < 20 ? 1ms : 3ms; });
    bench.on_turn = [&](const TurnRequest& /*request*/, Turn& /*turn*/) { ++turns; };
    bench.study.contenders[0].row.backend = backend;
    bench.study.contenders[0].row.device = device;
    EXPECT_THAT(bench.run()[0].warnings,
                testing::Contains(testing::Field(&Warning::message, HasSubstr(advice))));
  }
}

TEST(TwoSpeeds, AWideSpreadIsNotTwoSpeeds) {
  Random random(1);
  for (const double spread : {0.01, 0.3, 1.0}) {
    std::vector<Round> rounds(200);
    for (Round& round : rounds) round.median = std::exp(spread * random.normal());
    EXPECT_FALSE(two_speeds_of(rounds)) << spread;
  }
}

}  // namespace
}  // namespace infermeter
