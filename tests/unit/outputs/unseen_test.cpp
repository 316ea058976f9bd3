// Tests the inputs that a contender has not seen, and the times of its calls on them.
#include <cmath>
#include <functional>

#include "base/random.hpp"
#include "measure/check/unseen_times.hpp"
#include "plan/inputs.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

UnseenTimes times_after(Seconds timed, double bar, const std::function<Trial()>& pair) {
  UnseenTimes times;
  for (times.add(pair()); times.needs_pair(timed, bar);) times.add(pair());
  return times;
}

TEST(UnseenTimes, NoiseAndColdDataAccuseNobody) {
  Random random(1);
  // A call may be held up for a time slice, and one after a write of inputs is slower too.
  const auto noisy = [&](Seconds time) {
    return (time * std::exp(0.5 * std::abs(random.normal()))) +
           (random.uniform() < 0.5 ? 4ms : 0ms);
  };
  int accused = 0;
  for (int run = 0; run < 1000; ++run) {
    const UnseenTimes times = times_after(1ms, 1.2, [&] {
      return Trial{
          .latency = noisy(1.5ms), .seen_latency = noisy(1.5ms), .steady_latency = noisy(1ms)};
    });
    accused += times.is_flattered(1ms, {}, 1.1, true) ? 1 : 0;
  }
  EXPECT_LE(accused, 1);
}

TEST(UnseenTimes, OnlyAPenaltyThatDecidesTheVerdictCounts) {
  const auto with = [](Seconds unseen, Seconds seen) {
    return times_after(1ms, 1.2, [=] {
      return Trial{.latency = unseen, .seen_latency = seen, .steady_latency = 1ms};
    });
  };
  EXPECT_TRUE(with(1.5ms, 1ms).is_flattered(1ms, {}, 1.3, true));
  EXPECT_FALSE(with(1.5ms, 1ms).is_flattered(1ms, {}, 3, true));
  EXPECT_FALSE(with(1.5ms, 1ms).is_flattered(1ms, {}, 1, false));
  EXPECT_TRUE(with(3ms, 1ms).is_flattered(1ms, {}, 50, true));
  EXPECT_FALSE(with(3ms, 1ms).is_flattered(1ms, with(3ms, 1ms), 1.3, true));
  // This one works whenever a pause has come before the call.
  EXPECT_TRUE(with(20ms, 20ms).is_flattered(1ms, {}, 20, true));
  EXPECT_FALSE(with(20ms, 20ms).is_flattered(1ms, {}, 200, true));
  // Here the rounds met a busy host, which made the other side look slower than it is.
  EXPECT_TRUE(with(20ms, 20ms).is_flattered(1ms, with(1ms, 1ms), 200, true));
  EXPECT_TRUE(with(200ms, 200ms).is_flattered(1ms, {}, 2000, true));
}

InputRecipe recipe_from(const Tensor& example) {
  return {.info = example.info,
          .fill = Fill::copy,
          .source = std::make_shared<InputSource>(InputSource::of(example))};
}

TEST(UnseenInputs, GivenValuesKeepTheirStructure) {
  const Tensor fractions = tensor_of("x", DType::fp32, {0, 4, -4, 4});
  const Tensor offsets = tensor_of("i", DType::int64, {5, 5, 20, 30, 40, 50, 60, 70, 90});
  const UnseenInputs both =
      make_unseen_inputs(std::array{recipe_from(fractions), recipe_from(offsets)}, 0, 1).value();
  EXPECT_TRUE(both.derived);
  const Tensor& x = both.inputs[0];
  EXPECT_EQ(x.get(0), 0);
  EXPECT_THAT(x.get(1), testing::AllOf(testing::Ge(2), testing::Lt(4), x.get(3)));
  EXPECT_LT(x.get(2), 0);
  EXPECT_EQ(both.inputs[1].data, offsets.data);

  const Tensor alone = make_unseen_inputs(std::array{recipe_from(offsets)}, 0, 1).value().inputs[0];
  EXPECT_NE(alone.data, offsets.data);
  EXPECT_EQ(alone.get(0), 5);
  EXPECT_EQ(alone.get(8), 90);
  for (std::size_t i = 1; i < 9; ++i) EXPECT_LE(alone.get(i - 1), alone.get(i));
}

TEST(UnseenInputs, ZerosHaveNone) {
  const Tensor zeros = tensor_of("x", DType::fp32, {0, 0});
  EXPECT_FALSE(make_unseen_inputs(std::array{recipe_from(zeros)}, 0, 1));
}

TEST(UnseenInputs, EveryTypeGetsTheSameNormalValues) {
  const auto made = [](DType type, std::uint64_t variant) {
    return make_unseen_inputs(std::array{InputRecipe{{"x", type, {20'000}}}}, 0, variant)
        .value()
        .inputs[0];
  };
  const Tensor full = made(DType::fp32, 1);
  const Tensor half = made(DType::fp16, 1);
  double squares = 0;
  for (std::size_t i = 0; i < full.scalars(); ++i) {
    ASSERT_NEAR(half.get(i), full.get(i), 4e-3);
    squares += full.get(i) * full.get(i);
  }
  EXPECT_NEAR(squares / 20'000, 1, 0.1);
  EXPECT_NE(made(DType::fp32, 2).data, full.data);
}

}  // namespace
}  // namespace infermeter
