// Comparisons of simulated result files, whose true ratio is known.
#include <cmath>

#include "app/compare/results.hpp"
#include "base/random.hpp"
#include "stats/distribution.hpp"
#include "stats/pooling.hpp"
#include "support.hpp"

namespace infermeter::compare {
namespace {

/// Runs whose levels stray by `drift`, and whose lengths differ.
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

TEST(Compare, TheIntervalAllowsForDriftOnlyWithSeveralFiles) {
  constexpr int trials = 200;
  constexpr double true_ratio = 1.05;
  Random random(1);
  for (const auto& [before, after, statistic] : {std::tuple{1U, 1U, Statistic::median},
                                                 {2U, 2U, Statistic::median},
                                                 {3U, 3U, Statistic::mean},
                                                 {5U, 5U, Statistic::median},
                                                 {3U, 10U, Statistic::median}}) {
    int covered = 0;
    int warned = 0;
    for (int i = 0; i < trials; ++i) {
      const auto old = simulated_side(before, true_ratio, 0.07, random);
      const auto fresh = simulated_side(after, 1, 0.03, random);
      const CaseResult result = compare_results(old, fresh, {statistic}).cases.at(0);
      const auto [low, high] = result.comparisons.at(0).ci95.value();
      covered += low <= true_ratio && true_ratio <= high ? 1 : 0;
      warned += static_cast<int>(std::ranges::count(codes_of(result), "drift-unknown"));
    }
    fmt::print("{} and {} files: {} of {} intervals cover\n", before, after, covered, trials);
    EXPECT_EQ(warned, before == 1 ? trials : 0);
    // 184 is two standard errors below 95%.
    EXPECT_EQ(covered >= 184, before > 1);
  }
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
