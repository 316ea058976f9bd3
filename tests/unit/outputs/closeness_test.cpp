// Tests the rule `close`.
#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "output_support.hpp"

namespace infermeter {
namespace {

TEST(Close, LargeBoxesDoNotHideWrongScoresOnAnyAxis) {
  Random random(1);
  for (const auto& [shape, stride] : std::vector<std::pair<Shape, std::size_t>>{{{1, 5, 100}, 100},
                                                                                {{1, 100, 5}, 1},
                                                                                {{5, 10, 10}, 100},
                                                                                {{2, 5, 6, 6}, 36},
                                                                                {{3, 5}, 1},
                                                                                {{1, 5}, 1}}) {
    const auto is_score = [step = stride](std::size_t i) { return i / step % 5 == 4; };
    const Tensor exact = shaped("y", shape, [&](auto i) {
      return (is_score(i) ? 1 : 640) * (0.2 + (0.8 * random.uniform()));
    });
    for (const double kept : {0.0, 0.5}) {
      const Tensor wrong =
          altered(exact, [&](auto i, double x) { return is_score(i) ? kept * x : x; });
      EXPECT_THAT(closeness_of(exact, wrong, "int8"), HasSubstr("around channel 4"));
      EXPECT_THAT(closeness_of(wrong, exact, "int8"), HasSubstr("around channel 4"));
    }
    const Tensor honest =
        altered(exact, [&](auto, double x) { return x * (1 + (0.05 * random.normal())); });
    EXPECT_EQ(closeness_of(exact, honest, "int8"), "agree");
  }
}

TEST(Close, AFewConfidentScoresAmongManyClassesCount) {
  Random random(2);
  const Tensor exact = shaped("y", {1, 24, 200}, [&](auto i) {
    return i < 800 ? 640 * random.uniform() : i == 1234 ? 0.9 : 1e-5 * (1 + random.uniform());
  });
  const Tensor lost = altered(exact, [](auto, double x) { return 2.5 * std::round(x / 2.5); });
  const OutputCheck check = check_outputs(std::array{exact}, std::array{lost}, 0.2);
  EXPECT_THAT(outcome_of(check), HasSubstr("at [0, 6, 34] it has 0 and the baseline 0.9"));
  EXPECT_EQ(describe_worst_element(check.agreement), "'y' [0, 6, 34]: 0 against 0.9");
}

TEST(Close, ScoresThatAreAllLowMustNotBecomeZero) {
  Random random(5);
  const Tensor exact = shaped("y", {1, 24, 200}, [&](auto i) {
    return i < 800 ? 640 * random.uniform() : 1e-3 * (1 + random.uniform());
  });
  const Tensor wiped = altered(exact, [](auto i, double x) { return i < 800 ? x : 0; });
  EXPECT_THAT(closeness_of(exact, wiped, "int8"), HasSubstr("around channel"));
  EXPECT_THAT(closeness_of(wiped, exact, "int8"), HasSubstr("around channel"));
}

TEST(Close, OneUnwrittenChannelAmongManyIsSeenInLowPrecision) {
  Random random(3);
  const Tensor exact = shaped("y", {16, 512}, [&](auto) { return random.normal(); });
  const Tensor wrong = altered(exact, [](auto i, double x) { return i % 512 == 511 ? 0 : x; });
  EXPECT_THAT(closeness_of(exact, wrong, "bf16"), HasSubstr("channel 511 of axis 1"));
}

TEST(Close, RoundingNearZeroRaisesNoAlarm) {
  Random random(4);
  const auto logit = [&](std::size_t) { return 4 * random.normal(); };
  for (const char* precision : {"fp32", "fp16", "bf16", "int8"}) {
    const double noise = tolerance_for(precision) / 5;
    const auto expect_agreement = [&](const char* what, const Tensor& a, const Tensor& b) {
      EXPECT_EQ(closeness_of(a, b, precision), "agree") << what << " in " << precision;
    };
    for (int trial = 0; trial < 20; ++trial) {
      const auto noisy = [&](auto, double x) { return x + (4 * noise * random.normal()); };
      const Tensor logits = shaped("y", {1 + (trial % 4), 10}, logit);
      expect_agreement("logits", logits, altered(logits, noisy));

      for (const double rest : {0.0, 1e-7, 1e-5}) {
        const Tensor sums =
            shaped("y", {32, 6}, [&](auto i) { return logit(i) * (i % 6 == 0 ? rest : 1); });
        expect_agreement("sums that cancel", sums, altered(sums, noisy));
      }

      const auto relu = [](auto, double x) { return std::max(x, 0.0); };
      const Tensor map = shaped("y", {1, 8, 8, 8}, [&](auto i) {
        return i >= 64 ? logit(i) : i == 0 ? 0.1 : -4 * random.uniform();
      });
      expect_agreement("a nearly dead channel", altered(map, relu),
                       altered(altered(map, noisy), relu));

      const Tensor shares = shaped(
          "y", {16, 5}, [&](auto i) { return i % 5 == 0 ? 0.999 : 5e-4 * random.uniform(); });
      expect_agreement("probabilities", shares, altered(shares, [&](auto, double x) {
                         return noise * std::round(x / noise);
                       }));
    }
  }
}

TEST(Close, ARowNearZeroIsHeldAgainstTheUsualScaleWhereverItComes) {
  for (const auto& [error, agreeing] : {std::pair{0.01, 6}, {0.5, 5}}) {
    OutputJudge judge({}, 0.02, {});
    judge.add(std::array{listed("y", {1, 2}, {0.01, -0.01})},
              std::array{listed("y", {1, 2}, {0.01 + error, -0.01})}, rows_from(0, 1));
    const std::array rest{shaped("y", {5, 2}, [](auto) { return 4; })};
    judge.add(rest, rest, rows_from(1, 5));
    EXPECT_EQ(judge.result().agreement.rows, 6);
    EXPECT_EQ(judge.result().agreement.rows_agreeing, agreeing);
  }
}

TEST(Close, ALoneSmallValueMayBeRoundedLikeItsNeighbours) {
  const auto row = [](double a, double b) { return listed("y", {1, 2}, {a, b}); };
  EXPECT_EQ(closeness_of(row(3, 0.002), row(3, 0.002001), "fp32"), "agree");
  EXPECT_EQ(closeness_of(row(5, 0.04), row(5, 0.042), "fp16"), "agree");
  // Only the other rows show that this much is noise too.
  const Tensor logits = listed("y", {3, 2}, {5, 0.04, -2, 3, 1, -4});
  const Tensor noisy = altered(logits, [](auto, double x) { return x + 0.02; });
  OutputJudge judge({}, 0.02, {});
  judge.add(std::array{logits}, std::array{noisy}, rows_from(0, 3));
  EXPECT_EQ(outcome_of(judge.result()), "agree");
}

TEST(Close, RowsTogetherShowThatScoresAreAnotherQuantity) {
  Random random(6);
  const Tensor exact = shaped("y", {16, 5}, [&](auto i) {
    return (i % 5 == 4 ? 1 : 150) * (0.5 + (0.5 * random.uniform()));
  });
  for (const auto& [kept, agreeing] : {std::pair{0.0, 15}, {0.9, 15}, {0.995, 16}}) {
    const Tensor other =
        altered(exact, [share = kept](auto i, double x) { return i == 4 ? share * x : x; });
    OutputJudge judge({}, 0.02, {});
    judge.add(std::array{exact}, std::array{other}, rows_from(0, 16));
    EXPECT_EQ(judge.result().agreement.rows_agreeing, agreeing) << kept;
  }
}

TEST(Close, HiddenTokensAreLeftOut) {
  const Tensor states = shaped("y", {3, 4, 2}, [](auto i) { return 1 + static_cast<double>(i); });
  // The first row has two padded tokens, and the last row repeats it.
  const Tensor other =
      altered(states, [](auto i, double x) { return i / 4 == 1 || i / 4 == 5 ? 0 : x; });
  const std::array inputs{
      shaped("attention_mask", {3, 4}, [](auto i) { return i / 2 == 1 || i / 2 == 5 ? 0 : 1; })};
  for (const bool masked : {true, false}) {
    Sample sample = rows_from(0, 3, 2);
    if (masked) sample.inputs = inputs;
    OutputJudge judge({}, 1e-4, {});
    judge.add(std::array{states}, std::array{other}, sample);
    EXPECT_EQ(judge.result().agreement.rows, 2);
    EXPECT_EQ(judge.result().agreement.rows_agreeing, masked ? 2 : 1);
  }
}

TEST(Close, AnOutputThatIsEmptyInSomeCallsStillAgrees) {
  OutputJudge judge({}, 1e-4, {});
  const std::array none{listed("y", {0, 2}, {})};
  judge.add(none, none, {});
  EXPECT_EQ(outcome_of(judge.result()), "unchecked");
  const std::array some{listed("y", {1, 2}, {1, 2})};
  judge.add(some, some, {});
  EXPECT_EQ(outcome_of(judge.result()), "agree");
  EXPECT_EQ(describe_extent(judge.result().agreement), "2 calls checked by close");
}

}  // namespace
}  // namespace infermeter
