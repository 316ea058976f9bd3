// These tests compare simulated result files, whose true ratio is known.
#include <cmath>

#include "app/compare/results.hpp"
#include "base/random.hpp"
#include "interval_trials.hpp"
#include "stats/distribution.hpp"
#include "stats/pooling.hpp"
#include "stats/student.hpp"
#include "support.hpp"

namespace infermeter::compare {
namespace {

/// Returns runs whose levels stray by `drift`, and whose lengths differ.
std::vector<SavedResult> simulated_side(std::size_t files, double level, double drift,
                                        Random& random) {
  std::vector<SavedResult> sources(files);
  for (SavedResult& source : sources) {
    const double own = level * std::exp(drift * random.normal());
    Series series;
    for (std::int64_t i = 0, end = random.below(4) == 0 ? 30 : 10; i < end; ++i)
      series.add(i, 0, own * std::exp(0.005 * random.normal()));
    ContenderResult& row = source.result.cases.emplace_back().contenders.emplace_back();
    row.status = Status::ok;
    row.metrics["latency"] = series.summarize(Statistic::median);
  }
  return sources;
}

TEST(Compare, AWinIsWithheldIfItsOwnRunFoundOtherOutputs) {
  Random random(2);
  const auto old = simulated_side(3, 2, 0.01, random);
  auto fresh = simulated_side(3, 1, 0.01, random);
  EXPECT_EQ(compare_results(old, fresh, {}).cases.at(0).comparisons.at(0).verdict, Verdict::faster);
  Comparison& own = fresh[1].result.cases[0].comparisons.emplace_back();
  own.metric = "latency";
  own.outputs.emplace().agree = false;
  const CaseResult result = compare_results(old, fresh, {}).cases.at(0);
  EXPECT_EQ(result.comparisons.at(0).verdict, Verdict::inconclusive);
  EXPECT_THAT(result.comparisons.at(0).withheld.value_or(""), HasSubstr("its outputs differ"));
}

TEST(Compare, TheIntervalAllowsForDriftOnlyWithSeveralFiles) {
  constexpr int trials = 200;
  constexpr double true_ratio = 1.05;
  Random random(1);
  for (const auto& [before, after, statistic] : {std::tuple{1U, 1U, Statistic::median},
                                                 {2U, 2U, Statistic::median},
                                                 {3U, 3U, Statistic::mean},
                                                 {5U, 5U, Statistic::median},
                                                 {3U, 10U, Statistic::median}}) {
    IntervalTrials intervals(true_ratio);
    int warned = 0;
    for (int i = 0; i < trials; ++i) {
      const auto old = simulated_side(before, true_ratio, 0.07, random);
      const auto fresh = simulated_side(after, 1, 0.03, random);
      const CaseResult result = compare_results(old, fresh, {statistic}).cases.at(0);
      intervals.add(result.comparisons.at(0));
      warned += static_cast<int>(std::ranges::count(codes_of(result), "drift-unknown"));
    }
    // A single file gives Student's interval over its rounds, and several give it over the runs.
    const auto in_theory = [](double files, double drift) {
      const double count = files > 1 ? files : 10;
      return student_quantile(0.975, count - 1) * (files > 1 ? drift : 0.005) / std::sqrt(count);
    };
    const double width =
        intervals.mean_half_width() / std::hypot(in_theory(before, 0.07), in_theory(after, 0.03));
    fmt::print("{} and {} files: {} of {} intervals cover, {:.2f} times as wide as in theory\n",
               before, after, intervals.covered, trials, width);
    EXPECT_LE(width, 1.15);
    EXPECT_EQ(warned, before == 1 ? trials : 0);
    // 184 is two standard errors below 95%.
    EXPECT_EQ(intervals.covered >= 184, before > 1);
  }
}

TEST(Compare, ALowerBoundInOneRunWithholdsTheVerdict) {
  Random random(1);
  const auto old = simulated_side(5, 2, 0.01, random);
  auto fresh = simulated_side(5, 1, 0.01, random);
  EXPECT_EQ(compare_results(old, fresh, {}).cases.at(0).comparisons.at(0).verdict, Verdict::faster);
  fresh[2].result.cases[0].contenders[0].metrics.at("latency").lower_bounds = {{"mean", "median"}};
  EXPECT_EQ(compare_results(old, fresh, {}).cases.at(0).comparisons.at(0).verdict,
            Verdict::inconclusive);
}

TEST(Compare, PooledRunsWeighTheSameWhateverTheirLength) {
  const auto uniform = [](double from, int count) {
    Distribution samples;
    for (int i = 0; i < count; ++i) samples.add(from + ((i + 0.5) / count));
    return samples.summarize();
  };
  const Metric few = uniform(1, 1000);
  const Metric binned = uniform(2, 20'000);
  const Metric pooled = pool_metrics(std::array{&few, &binned});
  EXPECT_EQ(pooled.count, 21'000);
  EXPECT_NEAR(pooled.mean, 2, 1e-9);
  EXPECT_NEAR(pooled.median, 2, 0.002);
  EXPECT_NEAR(pooled.p95, 2.9, 0.002);
  EXPECT_NEAR(*pooled.std, 2 / std::sqrt(12), 0.001);
}

}  // namespace
}  // namespace infermeter::compare
