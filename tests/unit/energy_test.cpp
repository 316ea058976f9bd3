#include "fake_bench.hpp"
#include "load/schedule/energy_blocks.hpp"
#include "model/lookups.hpp"
#include "model/speedup_text.hpp"

namespace infermeter {
namespace {

void ask_for_energy(FakeBench& bench) {
  for (StudyContender& contender : bench.study.contenders) contender.gpu = 0;
  bench.study.schedule.host_only = true;
  bench.study.schedule.energy_rounds = least_rounds;
}

TEST(Energy, TheQuickerContenderMayTakeMore) {
  for (const bool interleave : {true, false}) {
    FakeBench bench(2, [](const auto& call) { return call.contender == 0 ? 20ms : 10ms; });
    bench.watts = [](const auto& call) { return call.contender == 0 ? 100 : 300; };
    ask_for_energy(bench);
    bench.study.schedule.interleave = interleave;
    const CaseResult result = bench.run()[0];
    const ContenderResult& row = result.contenders[1];
    EXPECT_NEAR(row.metrics.at("energy").median, 3, 1e-6);
    EXPECT_NEAR(row.metrics.at("energy_net").median, 2.5, 1e-6);
    EXPECT_NEAR(row.idle_watts.value_or(0), 50, 1e-6);
    EXPECT_EQ(row.metrics.at("latency").count, row.calls);
    EXPECT_THAT(describe_speedup(*comparison_for(result, "1", "energy")), HasSubstr("1.50x more"));
    EXPECT_NEAR(comparison_for(result, "1", "energy_net")->speedup, 0.4, 1e-6);
  }
}

TEST(Energy, ProcessesThatDifferAreSeldomCalledDifferent) {
  int different = 0;
  for (std::uint64_t trial = 0; trial < 60; ++trial) {
    FakeBench bench(2, [](const auto& /*call*/) { return 100ms; });
    bench.watts = [&](const auto& call) {
      return 200 *
             std::exp(0.03 * Random(trial, static_cast<std::uint64_t>(call.process)).normal());
    };
    ask_for_energy(bench);
    const Verdict verdict = comparison_for(bench.run()[0], "1", "energy")->verdict;
    different += verdict == Verdict::faster || verdict == Verdict::slower ? 1 : 0;
  }
  EXPECT_LE(different, 6);
}

TEST(Energy, AnUntimedStepIsNotPassedOffAsTheCalls) {
  FakeBench bench(1, [](const auto& /*call*/) { return 10ms; });
  bench.on_turn = [](const TurnRequest& /*request*/, Turn& turn) { turn.untimed = 1ms; };
  ask_for_energy(bench);
  const CaseResult result = bench.run()[0];
  EXPECT_EQ(result.contenders[0].metric("energy"), nullptr);
  EXPECT_EQ(result.contenders[0].status, Status::ok);
  EXPECT_TRUE(result.has_warning(WarningCode::not_profiled));
}

TEST(Energy, PowerComesFromWholeStepsWithinTheTime) {
  const std::vector<EnergyStep> steps{{0s, 0}, {1s, 500}, {2s, 600}, {3s, 700}, {4s, 0}};
  EXPECT_EQ(mean_watts(steps, 500ms, 3900ms), 100);
  EXPECT_EQ(mean_watts(steps, 500ms, 1900ms), std::nullopt);
  EXPECT_EQ(mean_watts(steps, 3s, 4s), std::nullopt);
}

TEST(Energy, ARequestAtAFixedRatePaysForItsOwnPeriod) {
  for (const auto& [latency, rate] : {std::pair{0.2, 0.5}, {0.2, 1.0}, {2.0, 10.0}}) {
    // The GPU draws 50 W at rest, and 100 W more for each request that it is serving.
    const load::Stretch steady = load::steady_stretch(Seconds{latency}, rate);
    std::vector<load::RequestOutcome> requests;
    double counted = 0;
    for (int i = 0; i / rate < steady.to.count(); ++i) {
      requests.push_back({i, Seconds{i / rate}, Seconds{(i / rate) + latency}});
      counted += load::share_within(requests.back(), steady);
    }
    std::vector<EnergyStep> steps;
    for (Seconds time = 30ms; time < steady.to + 300ms; time += 100ms) {
      steps.push_back({time, 50 * time.count()});
      for (const load::RequestOutcome& one : requests)
        steps.back().joules += 100 * latency * load::share_within(one, {{}, time});
    }
    const double seconds = (steady.to - steady.from).count();
    const double watts = watts_over(steps, steady.from, steady.to).value();
    EXPECT_NEAR(counted, rate * seconds, 1e-6);
    EXPECT_NEAR((watts - 50) * seconds / counted, 100 * latency, 3 * latency) << rate;
  }
}

TEST(Energy, IsTypedAndShownWithAPrefix) {
  EXPECT_DOUBLE_EQ(parse_assertion("energy<2.5mJ").limit, 0.0025);
  EXPECT_DOUBLE_EQ(parse_assertion("token_energy.mean<3 J").limit, 3);
  EXPECT_THROW(std::ignore = parse_assertion("energy<2"), Error);
  EXPECT_EQ(format_figure(units::joules, 0.0123), "12.3 mJ");
}

}  // namespace
}  // namespace infermeter
