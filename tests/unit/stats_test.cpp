#include <cmath>
#include <numeric>

#include "base/limits.hpp"
#include "base/random.hpp"
#include "judge/agreement.hpp"
#include "judge/verdict.hpp"
#include "stats/distribution.hpp"
#include "stats/interval.hpp"
#include "stats/trend.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

std::vector<Round> noisy_rounds(double seconds, double noise, int count, std::uint64_t seed) {
  Random random(seed);
  std::vector<Round> rounds;
  for (int i = 0; i < count; ++i) {
    const Seconds time{seconds * std::exp(noise * random.normal())};
    rounds.push_back({i, 0, 10, time.count(), time.count()});
  }
  return rounds;
}

Comparison judged(double ratio, double noise, int count = 50) {
  return judge(noisy_rounds(1, noise, count, 1), noisy_rounds(ratio, noise, count, 2), {},
               {true, 1s})
      .value_or(Comparison{});
}

TEST(Distribution, MatchesNumPy) {
  Distribution samples;
  for (const double value : {4, 1, 3, 2, 10}) samples.add(value);
  const Metric metric = samples.summarize();
  EXPECT_DOUBLE_EQ(metric.mean, 4);
  EXPECT_DOUBLE_EQ(metric.median, 3);
  EXPECT_DOUBLE_EQ(metric.p90, 7.6);
  EXPECT_DOUBLE_EQ(metric.std.value_or(0), std::sqrt(12.5));
  EXPECT_FALSE(metric.histogram);
}

TEST(Distribution, StaysAccurateBeyondTheBound) {
  Random random(3);
  Distribution samples;
  std::vector<double> all(5 * limits::raw_samples);
  for (double& value : all) {
    value = 1e-3 * std::exp(random.normal());
    samples.add(value);
  }
  std::ranges::sort(all);
  const Metric metric = samples.summarize();
  EXPECT_EQ(metric.samples.size(), limits::raw_samples);
  EXPECT_NEAR(metric.median / quantile(all, 0.5), 1, 5e-4);
  EXPECT_NEAR(metric.p99 / quantile(all, 0.99), 1, 5e-4);
  const auto counts = metric.histogram.value_or(Histogram{}).counts;
  EXPECT_EQ(std::accumulate(counts.begin(), counts.end(), std::int64_t{0}), metric.count);
}

TEST(Verdict, FollowsTheIntervalAndTheThreshold) {
  EXPECT_EQ(judged(0.8, 0.01).verdict, Verdict::faster);
  EXPECT_NEAR(judged(0.8, 0.01).speedup, 1.25, 0.01);
  EXPECT_EQ(judged(1.05, 0.01).verdict, Verdict::slower);
  EXPECT_EQ(judged(1.005, 0.001).verdict, Verdict::same);
  const Comparison unclear = judged(1, 0.2);
  EXPECT_EQ(unclear.verdict, Verdict::inconclusive);
  EXPECT_GT(unclear.time_to_settle, 1s);
}

TEST(Verdict, TheIntervalOfIndependentRoundsIsStudents) {
  // The logarithm of a ratio has the noise of both sides, and t(0.975, 399) is 1.966.
  const double theory = 1.966 * 0.01 * std::sqrt(2.0 / 400);
  const Estimate estimate = estimate_speedup(noisy_rounds(1, 0.01, 400, 1),
                                             noisy_rounds(1, 0.01, 400, 2), Statistic::mean, true);
  // Ten batches give the width instead where theirs is larger, which chance can make it.
  EXPECT_THAT(estimate.half_width.value() / theory,
              testing::AllOf(testing::Gt(0.9), testing::Lt(1.6)));
}

TEST(Verdict, NeedsTenRounds) { EXPECT_EQ(judged(0.5, 0.01, 9).verdict, Verdict::inconclusive); }

TEST(Verdict, RepeatsWidenTheIntervalByWhatDiffersBetweenProcesses) {
  std::vector<Round> a = noisy_rounds(1, 0.001, 90, 1);
  std::vector<Round> b = noisy_rounds(1, 0.001, 90, 2);
  for (std::size_t i = 0; i < a.size(); ++i) {
    a[i].repeat = b[i].repeat = a[i].index / 30;
    b[i].median *= std::exp(0.02 * static_cast<double>(b[i].repeat));
  }
  // Three values that are 2% apart give t(0.975, 2) * 0.02 / sqrt(3).
  EXPECT_NEAR(estimate_speedup(a, b, Statistic::median, true).half_width.value_or(0), 0.0497,
              0.002);
}

TEST(Trend, SeesDriftButNotNoise) {
  std::vector<Round> rounds = noisy_rounds(1, 0.02, 60, 1);
  EXPECT_FALSE(drift_of(rounds));
  for (Round& round : rounds) round.median *= 1 + (0.005 * static_cast<double>(round.index));
  EXPECT_GT(drift_of(rounds), 0.15);
}

Agreement agreement_of(DType type, const std::vector<double>& a, const std::vector<double>& b) {
  return compare_outputs(std::array{tensor_of("y", type, a)}, std::array{tensor_of("z", type, b)},
                         1e-3);
}

TEST(Agreement, MeasuresTheError) {
  const Agreement agreement = agreement_of(DType::fp64, {3, 4}, {3, 4.5});
  EXPECT_FALSE(agreement.agree);
  EXPECT_EQ(agreement.max_abs, 0.5);
  EXPECT_EQ(agreement.rel_l2, 0.1);
  EXPECT_TRUE(agreement_of(DType::fp32, {3, 4}, {3, 4.001}).agree);
}

TEST(Agreement, HandlesSpecialValues) {
  EXPECT_TRUE(agreement_of(DType::fp32, {0, 0}, {0, 0}).agree);
  EXPECT_TRUE(agreement_of(DType::fp32, {1, -INFINITY}, {1, -INFINITY}).agree);
  EXPECT_TRUE(agreement_of(DType::fp32, {1, NAN}, {1, NAN}).agree);
  EXPECT_TRUE(agreement_of(DType::fp32, {1, NAN}, {2, NAN}).reason);
  EXPECT_TRUE(agreement_of(DType::fp32, {1, NAN}, {NAN, 1}).reason);
  EXPECT_TRUE(agreement_of(DType::fp32, {NAN, NAN}, {NAN, 1}).reason);
  EXPECT_FALSE(agreement_of(DType::fp32, {1, 2}, {1, NAN}).rel_l2);
  EXPECT_FALSE(agreement_of(DType::int32, {100000, 1}, {100000, 2}).agree);
  EXPECT_FALSE(agreement_of(DType::fp32, {1, 2}, {1, 2, 3}).agree);
}

TEST(Agreement, OneWrongElementIsNotLostInALargeTensor) {
  const std::vector<double> right(100'000, 1);
  std::vector<double> wrong = right;
  wrong[77] = 1.1;
  EXPECT_THAT(agreement_of(DType::fp32, right, wrong).reason.value_or(""), HasSubstr("an element"));
}

TEST(Agreement, MatchesOutputsByName) {
  const Tensor x = tensor_of("x", DType::fp32, {1});
  const Tensor y = tensor_of("y", DType::fp32, {2});
  EXPECT_TRUE(compare_outputs(std::array{x, y}, std::array{y, x}, 0).agree);
  EXPECT_FALSE(compare_outputs(std::array{x, x}, std::array{x, y}, 0).agree);
}

TEST(Agreement, WhatProvesNothingIsNamedAndNeitherAgreesNorDiffers) {
  const Tensor good = tensor_of("good", DType::fp32, {1});
  for (const auto& [output, words] :
       {std::pair{tensor_of("y", DType::fp32, {}), "'y' is empty"},
        {tensor_of("y", DType::fp32, {NAN, NAN}), "'y' is all NaN on both sides"},
        {Tensor::of_bytes("y", Content::text, ""), "'y' is empty"},
        {Tensor::of_bytes("y", Content::unreadable, "a Cache"), "'y' is a Cache"}}) {
    const OutputCheck check = check_outputs(std::array{good, output}, std::array{good, output}, 0);
    EXPECT_FALSE(check.agreement.agree);
    EXPECT_FALSE(check.agreement.reason);
    EXPECT_THAT(check.not_compared, ElementsAre(words));
    const Tensor bad = tensor_of("good", DType::fp32, {2});
    EXPECT_TRUE(compare_outputs(std::array{good, output}, std::array{bad, output}, 0).reason);
  }
  EXPECT_FALSE(compare_outputs({}, {}, 0).agree);
}

TEST(Agreement, TextThatAnExportDropsIsNamed) {
  const Tensor scores = tensor_of("scores", DType::fp32, {1});
  const Tensor label = Tensor::of_bytes("label", Content::text, "cat");
  const OutputCheck check = check_outputs(std::array{label, scores}, std::array{scores}, 0);
  EXPECT_FALSE(check.agreement.agree || check.agreement.reason);
  EXPECT_THAT(check.not_compared, ElementsAre("'label' is on one side only"));
}

TEST(Agreement, OnlyTheFirstTenUncheckedOutputsAreNamed) {
  std::vector<Tensor> outputs;
  for (int i = 0; i < 25; ++i) outputs.push_back(tensor_of(std::to_string(i), DType::fp32, {}));
  const OutputCheck check = check_outputs(outputs, outputs, 0);
  ASSERT_EQ(check.not_compared.size(), 11);
  EXPECT_EQ(check.not_compared.back(), "15 more");
}

}  // namespace
}  // namespace infermeter
