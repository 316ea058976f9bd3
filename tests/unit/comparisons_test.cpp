#include "judge/comparisons.hpp"

#include <cmath>

#include "base/random.hpp"
#include "stats/distribution.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

constexpr MetricInfo hit_rate{"hit_rate", units::share, Better::higher, "hit rate"};

/// Returns a case in which the contender's figures are `ratio` times the baseline's.
CaseResult case_with_ratio(CaseKind kind, double ratio) {
  CaseResult result{.kind = kind, .measuring_time = 1s};
  Random random(1);
  for (const double level : {0.1, 0.1 * ratio}) {
    ContenderResult& row = result.contenders.emplace_back();
    row.name = std::to_string(result.contenders.size());
    row.status = Status::ok;
    for (const char* name : {"latency", "device", "kernel", "hit_rate"}) {
      Series series;
      for (int i = 0; i < 20; ++i) series.add(i, 0, level * std::exp(0.001 * random.normal()));
      row.metrics[name] = series.summarize(Statistic::median);
    }
  }
  return result;
}

/// Returns the verdicts on the latency, where lower is better, and on the hit rate.
std::vector<Verdict> verdicts_on(CaseResult result) {
  add_comparisons(result, {}, {.also_judged = {hit_rate}});
  return {result.comparisons.front().verdict, result.comparisons.back().verdict};
}

TEST(Comparisons, RunJudgesLatencyAloneAmongTheGpuTimes) {
  const auto judged_in = [](CaseKind kind) {
    CaseResult result = case_with_ratio(kind, 2);
    add_comparisons(result, {}, {});
    std::vector<std::string> names;
    for (const Comparison& comparison : result.comparisons) names.push_back(comparison.metric);
    return names;
  };
  EXPECT_THAT(judged_in(CaseKind::run), ElementsAre("latency"));
  EXPECT_THAT(judged_in(CaseKind::ops), ElementsAre("latency", "kernel"));
  EXPECT_THAT(judged_in(CaseKind::compare), ElementsAre("latency", "kernel"));
}

TEST(Comparisons, ASpeedupAboveOneMeansBetterWhicheverWayTheMetricPoints) {
  CaseResult result = case_with_ratio(CaseKind::run, 2);
  add_comparisons(result, {}, {.also_judged = {hit_rate}});
  ASSERT_EQ(result.comparisons.size(), 2);
  EXPECT_NEAR(result.comparisons[0].speedup, 0.5, 0.001);
  EXPECT_EQ(result.comparisons[0].verdict, Verdict::slower);
  EXPECT_THAT(result.comparisons[1].ci95.value(), testing::Each(testing::DoubleNear(2, 0.005)));
  EXPECT_EQ(result.comparisons[1].verdict, Verdict::faster);
  EXPECT_EQ(result.comparisons[1].contender, "2");
}

TEST(Comparisons, ALowerBoundKeepsOnlyAVerdictThatALargerFigureWouldKeep) {
  using enum Verdict;
  for (const CaseKind kind : {CaseKind::load, CaseKind::compare}) {
    const auto with_bound = [&](std::size_t row, double ratio) {
      CaseResult result = case_with_ratio(kind, ratio);
      for (auto& entry : result.contenders[row].metrics) entry.second.lower_bounds = {{"median"}};
      return verdicts_on(result);
    };
    EXPECT_THAT(with_bound(1, 2), ElementsAre(slower, faster));
    EXPECT_THAT(with_bound(1, 0.5), ElementsAre(inconclusive, inconclusive));
    EXPECT_THAT(with_bound(1, 1), ElementsAre(inconclusive, inconclusive));
    EXPECT_THAT(with_bound(0, 2), ElementsAre(inconclusive, inconclusive));
    EXPECT_THAT(with_bound(0, 0.5), ElementsAre(faster, slower));
  }
}

TEST(Comparisons, ASideThatFailsMoreCanOnlyBeCalledWorse) {
  using enum Verdict;
  CaseResult result = case_with_ratio(CaseKind::load, 2);
  result.contenders[1].requests = Requests{.ok = 20, .failed = 5};
  EXPECT_THAT(verdicts_on(result), ElementsAre(slower, inconclusive));
  std::swap(result.contenders[0].requests, result.contenders[1].requests);
  EXPECT_THAT(verdicts_on(result), ElementsAre(inconclusive, faster));
}

}  // namespace
}  // namespace infermeter
