#include "judge/gates.hpp"

#include <cmath>

#include "fake_bench.hpp"
#include "model/figures.hpp"
#include "report/gate_summary.hpp"

namespace infermeter {
namespace {

/// Gates twenty cases on a noisy machine whose processes differ by 1%, and counts each outcome.
std::map<Outcome, int> gate_twenty_cases(std::uint64_t seed, double slowdown, int slowed_cases) {
  constexpr int cases = 20;
  std::map<Outcome, int> counts;
  Random random(seed);
  for (int i = 0; i < cases; ++i) {
    std::array<double, 2> offsets{};
    FakeBench bench(2, [&](const FakeBench::Call& call) {
      if (call.number == 1) offsets.at(call.contender) = 0.01 * random.normal();
      const double factor = call.contender == 1 && i < slowed_cases ? 1 + slowdown : 1;
      return Seconds{2e-2 * factor *
                     std::exp(offsets.at(call.contender) + (0.02 * random.normal()))};
    });
    bench.study.judging.gates.slowdown = 0.02;
    bench.study.judging.gates.comparisons = cases;
    CaseResult result = bench.run()[0];
    apply_gates(result, bench.study.judging);
    for (const GateResult& gate : result.gates.value_or(std::vector<GateResult>{}))
      ++counts[gate.outcome];
  }
  return counts;
}

TEST(Gates, ALargeSuitePassesWhenAlikeAndFailsForOneSlowCase) {
  int passes = 0;
  int decided = 0;
  int failures = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    auto alike = gate_twenty_cases(seed, 0, 0);
    passes += alike[Outcome::fail] == 0 ? 1 : 0;
    decided += alike[Outcome::pass];
    failures += gate_twenty_cases(seed, 0.05, 1)[Outcome::fail] == 1 ? 1 : 0;
  }
  EXPECT_EQ(passes, 20);
  EXPECT_GE(decided, 0.95 * 20 * 20);
  EXPECT_GE(failures, 19);
}

TEST(Gates, CasesThatAreAllJustAtTheLimitSeldomFailTheSuite) {
  int failures = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    auto counts = gate_twenty_cases(seed, 0.02, 20);
    failures += counts[Outcome::fail] > 0 ? 1 : 0;
    EXPECT_GT(counts[Outcome::undecided], 12);
  }
  EXPECT_LE(failures, 3);
}

TEST(Gates, StoppingOnAPassSeldomCallsAlikeContendersDifferent) {
  constexpr int trials = 400;
  for (const double noise : {0.01, 0.03, 0.1}) {
    int different = 0;
    for (std::uint64_t seed = 0; seed < trials; ++seed) {
      Random random(seed);
      std::array<double, 2> offsets{};
      FakeBench bench(2, [&](const FakeBench::Call& call) {
        if (call.number == 1) offsets.at(call.contender) = noise * random.normal();
        return Seconds{2e-2 * std::exp(offsets.at(call.contender) + (0.02 * random.normal()))};
      });
      bench.study.judging.gates.slowdown = 0.02;
      const Verdict verdict = bench.run()[0].comparisons.at(0).verdict;
      different += verdict == Verdict::faster || verdict == Verdict::slower ? 1 : 0;
    }
    fmt::print("{} of {} were called different at a noise of {}\n", different, trials, noise);
    EXPECT_LE(different, 0.05 * trials) << noise;
  }
}

TEST(Gates, AnAssertionCanNameEveryMetricAndRowFigureInItsUnit) {
  const auto typed = [](const Unit& unit) {
    return unit.kind == Unit::Kind::share ? "50%" : fmt::format("2{}", unit.symbol);
  };
  for (const MetricInfo& metric : metric_table) {
    CaseResult result;
    result.contenders.emplace_back().metrics[std::string(metric.name)].p95 = 0.25;
    Judging judging;
    for (const char* sign : {"<", ">"}) {
      judging.gates.assertions.push_back(
          parse_assertion(fmt::format("{}.p95{}{}", metric.name, sign, typed(metric.unit))));
    }
    apply_gates(result, judging);
    EXPECT_EQ(result.gates->at(0).outcome, Outcome::pass) << metric.name;
    EXPECT_EQ(result.gates->at(1).outcome, Outcome::fail) << metric.name;
    EXPECT_THAT(result.gates->at(0).message, HasSubstr(format_figure(metric.unit, 0.25)));
  }
  for (const RowFigure& figure : row_figures) {
    const Assertion limit = parse_assertion(fmt::format("{}<{}", figure.name, typed(figure.unit)));
    EXPECT_EQ(limit.limit, figure.unit.kind == Unit::Kind::share ? 0.5 : 2) << figure.name;
  }
}

TEST(Gates, AContenderThatIsQuickerButStallsDoesNotPass) {
  FakeBench bench(2, [](const FakeBench::Call& call) {
    if (call.contender == 0) return Seconds{2e-3};
    return Seconds{call.number % 60 == 0 ? 0.1 : 1.9e-3};
  });
  bench.study.judging.gates.slowdown = 0.02;
  CaseResult result = bench.run()[0];
  apply_gates(result, bench.study.judging);
  EXPECT_THAT(GateSummary({.cases = {result}}).messages(Outcome::undecided),
              testing::ElementsAre(HasSubstr("by means")));
}

TEST(Gates, NoContenderPassesAgainstABaselineThatFailed) {
  FakeBench bench(3, [](const FakeBench::Call& call) {
    if (call.contender == 0) fail(Cause::runtime, "broken");
    return Seconds{1e-3};
  });
  bench.study.judging.gates.slowdown = 0.02;
  CaseResult result = bench.run()[0];
  apply_gates(result, bench.study.judging);
  EXPECT_EQ(GateSummary({.cases = {result}}).log_line(), "gates: 0 pass, 0 fail, 2 undecided\n");
}

TEST(Gates, AgreementWithAStandInForTheBaselineIsNoPass) {
  FakeBench bench(3, [&](const FakeBench::Call& call) {
    if (call.contender == 0) fail(Cause::runtime, "broken");
    return Seconds{1e-3};
  });
  bench.study.judging.gates.agreement = true;
  CaseResult result = bench.run()[0];
  apply_gates(result, bench.study.judging);
  EXPECT_THAT(
      GateSummary({.cases = {result}}).messages(Outcome::fail),
      testing::AllOf(testing::SizeIs(2), testing::Each(HasSubstr("could not be compared"))));
}

}  // namespace
}  // namespace infermeter
