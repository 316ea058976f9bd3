#include "base/balanced_order.hpp"
#include "fake_bench.hpp"
#include "measure/turns.hpp"

namespace infermeter {
namespace {

using Call = FakeBench::Call;

Seconds one_millisecond(const Call& /*call*/) { return 1ms; }

TEST(Scheduler, FindsAKnownRatioAndStopsEarly) {
  FakeBench bench(2, [](const Call& call) { return call.contender == 0 ? 2ms : 1ms; });
  const CaseResult result = bench.run()[0];
  EXPECT_NEAR(result.comparisons.at(0).speedup, 2, 1e-9);
  EXPECT_EQ(result.comparisons[0].verdict, Verdict::faster);
  EXPECT_NEAR(result.contenders[1].throughput.value_or(0), 4000, 1e-6);
  EXPECT_EQ(result.contenders[1].status, Status::ok);
  EXPECT_LT(result.measuring_time, 3s);
}

TEST(Scheduler, IterationsAreExact) {
  for (const std::int64_t iterations : {1, 7, 10, 31, 1000}) {
    for (const bool interleave : {true, false}) {
      FakeBench bench(2, [](const Call& call) { return call.contender == 0 ? 50ms : 10us; });
      bench.study.schedule.iterations = iterations;
      bench.study.schedule.interleave = interleave;
      const CaseResult result = bench.run()[0];
      for (const auto& row : result.contenders)
        EXPECT_EQ(row.metrics.at("latency").count, iterations);
      EXPECT_GE(result.comparisons.at(0).rounds, std::min<std::int64_t>(iterations, 10));
    }
  }
}

TEST(Scheduler, SlowCallsGetTenRoundsUnlessMaxTimeWasTyped) {
  for (const bool typed : {false, true}) {
    FakeBench bench(2, [](const Call&) { return 3s; });
    bench.study.schedule.max_time_is_strict = typed;
    EXPECT_EQ(bench.run()[0].comparisons.at(0).rounds >= 10, !typed);
  }
}

TEST(Scheduler, WarmUpLastsUntilCallsStopGettingFaster) {
  FakeBench bench(1, [](const Call& call) {
    if (call.number == 1) return Seconds{30s};
    return Seconds{1e-3 * std::max(1.0, 5 - (static_cast<double>(call.number) / 25))};
  });
  const ContenderResult row = bench.run()[0].contenders[0];
  EXPECT_EQ(row.first_call_time, 30s);
  EXPECT_EQ(row.metrics.at("latency").max, 1e-3);
}

TEST(Scheduler, TypedWarmUpIsExact) {
  FakeBench bench(1, one_millisecond);
  bench.study.schedule.warmup = 37;
  EXPECT_EQ(bench.run()[0].contenders[0].warmup.value_or(Warmup{}).calls, 37);
}

TEST(Scheduler, EveryTenthCallSlowIsNeverTheSame) {
  for (const Seconds base : {10us, 400us, 1000us, 4000us, 20'000us, 150'000us, 2'000'000us}) {
    for (std::uint64_t seed = 0; seed < 5; ++seed) {
      FakeBench bench(2, [&](const Call& call) {
        return base * (call.contender == 1 && call.number % 10 == 0 ? 6 : 1);
      });
      bench.study.schedule.order_seed = seed;
      EXPECT_NE(bench.run()[0].comparisons.at(0).verdict, Verdict::same) << base.count();
    }
  }
}

TEST(Scheduler, MeansCountRareSlowCallsInFull) {
  FakeBench bench(2, [](const Call& call) {
    return call.contender == 1 && call.number % 10 == 0 ? 60ms : 10ms;
  });
  bench.study.judging.statistic = Statistic::mean;
  bench.study.schedule.max_time = 100s;
  EXPECT_NEAR(1 / bench.run()[0].comparisons.at(0).speedup, 1.5, 0.08);
}

TEST(Scheduler, AFailureCostsOneRowAndLeavesNoSamples) {
  FakeBench bench(3, [](const Call& call) {
    if (call.contender == 0 && call.number == 100) fail(Cause::crash, "boom");
    return 1ms;
  });
  const CaseResult result = bench.run()[0];
  EXPECT_EQ(result.contenders[0].error, "boom");
  EXPECT_TRUE(result.contenders[0].metrics.empty());
  EXPECT_EQ(result.comparisons.at(0).baseline, "1");
  EXPECT_THAT(codes_of(result), testing::Contains("baseline-failed"));
}

TEST(Scheduler, ContendersThatDoNotFitTogetherRunInTurn) {
  FakeBench bench(2, [](const Call& call) {
    if (call.loaded > 1) fail(Cause::memory, "full");
    return call.contender == 0 ? 2ms : 1ms;
  });
  const CaseResult result = bench.run()[0];
  EXPECT_THAT(codes_of(result), testing::Contains("worker-restarted"));
  const Comparison& comparison = result.comparisons.at(0);
  EXPECT_FALSE(comparison.paired);
  EXPECT_EQ(comparison.verdict, Verdict::faster);
  EXPECT_TRUE(comparison.outputs.value_or(Agreement{}).agree);
}

TEST(Scheduler, OneThatDoesNotFitAloneLeavesTheOthersPaired) {
  FakeBench bench(3, [](const Call& call) {
    if (call.contender == 1 && call.number > 80) fail(Cause::memory, "full");
    return 1ms;
  });
  bench.study.schedule.iterations = 600;
  const CaseResult result = bench.run()[0];
  EXPECT_EQ(result.contenders[1].cause, Cause::memory);
  EXPECT_TRUE(result.comparisons.at(0).paired);
  EXPECT_EQ(result.contenders[0].calls, 600);
  EXPECT_EQ(result.contenders[2].calls, 600);
}

TEST(Scheduler, AnInterruptionKeepsWhatWasMeasured) {
  FakeBench bench(2, [](const Call& call) {
    if (call.now > 1s) throw Interrupted();
    return 1ms;
  });
  const ContenderResult row = bench.run()[0].contenders[0];
  EXPECT_EQ(row.status, Status::interrupted);
  EXPECT_GT(row.metrics.at("latency").count, 0);
}

TEST(Scheduler, ExplainsWhatLimitsAGpu) {
  FakeBench bench(1, one_millisecond);
  bench.study.contenders[0].gpu = 0;
  bench.gpu_state.throttle_reasons = {{"power cap"}};
  bench.gpu_state.processes = 2;
  bench.on_turn = [](const TurnRequest& request, Turn& turn) {
    if (request.probe != Probe::trace) return;
    turn.samples["kernel"] = {160e-6};
    turn.kernel_launches = 162 * request.calls;
  };
  const CaseResult result = bench.run()[0];
  EXPECT_THAT(codes_of(result), ElementsAre("launch-bound", "throttled", "gpu-shared"));
  EXPECT_THAT(result.warnings[0].message, HasSubstr("162 kernels keep the GPU busy for 16%"));
}

TEST(Scheduler, AFailedTraceCostsOnlyTheKernelTime) {
  FakeBench bench(1, one_millisecond);
  bench.study.contenders[0].gpu = 0;
  bench.on_turn = [](const TurnRequest& request, Turn& /*turn*/) {
    if (request.probe == Probe::trace) fail(Cause::runtime, "no CUPTI");
  };
  const CaseResult result = bench.run()[0];
  EXPECT_EQ(result.contenders[0].status, Status::ok);
  EXPECT_FALSE(result.contenders[0].kernels);
  EXPECT_THAT(codes_of(result), ElementsAre("not-profiled"));
}

TEST(Turns, EveryContenderGetsEveryPlaceEquallyOften) {
  Random random(1);
  BalancedOrder order(3, random);
  std::map<std::pair<std::size_t, std::size_t>, int> counts;
  for (int round = 0; round < 30; ++round) {
    const auto turns = order.next();
    for (std::size_t place = 0; place < turns.size(); ++place) ++counts[{turns[place], place}];
  }
  ASSERT_EQ(counts.size(), 9);
  for (const auto& entry : counts) EXPECT_EQ(entry.second, 10);
}

}  // namespace
}  // namespace infermeter
