// Tests what "the same answer" means: the rule `close`, the other rules, and the count of rows.
#include <algorithm>
#include <cmath>
#include <functional>

#include "base/random.hpp"
#include "judge/output_judge.hpp"
#include "model/agreement_text.hpp"
#include "report/answer.hpp"
#include "stats/paired_shares.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

using OutputList = std::vector<Tensor>;
using ValueAt = std::function<double(std::size_t)>;

Tensor shaped(std::string name, Shape shape, const ValueAt& value_at, DType type = DType::fp32) {
  Tensor tensor = Tensor::zeros({std::move(name), type, std::move(shape)});
  for (std::size_t i = 0; i < tensor.scalars(); ++i) tensor.set(i, value_at(i));
  return tensor;
}

Tensor listed(std::string name, Shape shape, const std::vector<double>& values,
              DType type = DType::fp32) {
  return shaped(std::move(name), std::move(shape), [&](auto i) { return values.at(i); }, type);
}

Tensor altered(const Tensor& tensor, const std::function<double(std::size_t, double)>& change) {
  return shaped(tensor.info.name, tensor.info.shape,
                [&](auto i) { return change(i, tensor.get(i)); });
}

Sample rows_from(std::int64_t first, std::int64_t batch, std::int64_t real = 0) {
  return {.first_row = first, .rows = real, .batch = batch};
}

/// Gives "agree", "unchecked", or the reason why the outputs differ.
std::string outcome_of(const OutputCheck& check) {
  return check.agreement.reason.value_or(check.agreement.agree ? "agree" : "unchecked");
}

std::string closeness_of(const Tensor& a, const Tensor& b, std::string_view precision) {
  return outcome_of(check_outputs(std::array{a}, std::array{b}, tolerance_for(precision)));
}

std::string by_rule(const std::string& rule, const OutputList& a, const OutputList& b,
                    std::int64_t batch = 1) {
  OutputJudge judge({.agree = rule}, 1e-4, {});
  try {
    judge.add(a, b, rows_from(0, batch));
  } catch (const Error& error) {
    return error.what();
  }
  return outcome_of(judge.result());
}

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

TEST(Rows, ShareTheOutputsWithoutABatchAxisWhichAreJudgedOnce) {
  const Tensor rows = shaped("y", {4, 2}, [](auto i) { return i + 1; });
  const Tensor total = listed("total", {3}, {1, NAN, 2});
  const Tensor wrong = listed("total", {3}, {1, NAN, 3});
  for (const bool with_rows : {true, false}) {
    for (const bool honest : {true, false}) {
      OutputList theirs{total};
      OutputList own{honest ? total : wrong};
      if (with_rows) theirs.push_back(rows);
      if (with_rows) own.push_back(rows);
      OutputJudge judge({}, 1e-4, {});
      judge.add(theirs, own, rows_from(0, 4));
      EXPECT_EQ(judge.result().shared_nans, 1);
      EXPECT_EQ(judge.result().agreement.agree, honest);
      EXPECT_EQ(judge.result().agreement.rows_agreeing, honest ? 4 : 0);
    }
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

TEST(RandomBaseline, IsAFloorOrLeavesNoVerdict) {
  Random random(5);
  const Tensor mean = shaped("y", {1, 1000}, [&](auto) { return random.normal(); });
  const auto draw = [&](double noise) {
    return std::array{altered(mean, [&](auto, double x) { return x + (noise * random.normal()); })};
  };
  const auto judged = [&](double own, double other) {
    OutputJudge judge({}, 1e-4, {});
    judge.add_floor(draw(own), draw(own));
    judge.add(draw(own), draw(other), {});
    EXPECT_TRUE(judge.result().random_baseline);
    return judge.result();
  };
  EXPECT_EQ(outcome_of(judged(0.01, 0.01)), "agree");
  EXPECT_NEAR(judged(0.01, 0.01).agreement.floor.value_or(0), 0.014, 0.002);
  EXPECT_EQ(outcome_of(judged(0.01, 0.07)), "unchecked");
  EXPECT_THAT(outcome_of(judged(0.01, 0.5)), HasSubstr("relative error"));
  EXPECT_EQ(outcome_of(judged(1, 1)), "unchecked");
}

TEST(RandomBaseline, ALengthThatVariesExcusesOnlyThatOutput) {
  const auto voice = [](std::int64_t length, double rate) {
    return std::array{shaped("audio", {1, length}, [](auto i) { return i % 7; }),
                      listed("rate", {}, {rate})};
  };
  for (const std::string rule : {"close", "psnr"}) {
    OutputJudge judge({.agree = rule}, 1e-4, {});
    judge.add_floor(voice(2000, 1), voice(2100, 1));
    judge.add(voice(2000, 1), voice(2200, 1), {});
    EXPECT_EQ(outcome_of(judge.result()), "unchecked");
    EXPECT_EQ(judge.result().random_baseline, "output 'audio' changes its shape");
    judge.add(voice(2000, 1), voice(2200, 2), {});
    EXPECT_EQ(judge.result().agreement.reason.has_value(), rule == "close");
  }
}

/// Gives two logits for each row, which say class 1 for the first `ones` rows.
std::array<Tensor, 1> sentiments(std::int64_t rows, std::size_t ones) {
  return {shaped("logits", {rows, 2}, [&](std::size_t i) {
    return (i % 2 == 1) == (i / 2 < ones) ? 1 + static_cast<double>(i / 2 % 100) : 0;
  })};
}

TEST(Rows, AreCountedAgainstTheShareWithTheWorstFirst) {
  const RuleContext context{std::vector<std::int64_t>(72, 0),
                            [](std::int64_t row) { return fmt::format("a.txt line {}", row + 1); }};
  const auto judged = [&](std::size_t changed, std::optional<double> share) {
    OutputJudge judge({.agree = "labels", .min_agreement = share}, 0.2, context);
    for (int again = 0; again < 2; ++again)
      judge.add(sentiments(72, 0), sentiments(72, changed), rows_from(0, 72));
    return judge.result().agreement;
  };
  EXPECT_TRUE(judged(1, {}).agree);
  EXPECT_EQ(describe_rows_agreeing(judged(1, {})), "labels 71 of 72");
  EXPECT_EQ(describe_accuracy(judged(1, {})),
            "98.6% against 100.0% on 72 rows: -1.4 points [-7.5, +3.7]");
  EXPECT_FALSE(judged(1, 1).agree);
  EXPECT_FALSE(judged(2, {}).agree);
  EXPECT_TRUE(judged(18, 0.75).agree);
  const Agreement many = judged(32, {});
  EXPECT_EQ(many.reason,
            "40 of 72 rows agree by labels, and 98% must; for a.txt line 32, output 'logits' gives "
            "label 1 and the baseline label 0");
  ASSERT_EQ(many.worst_rows.value().size(), 10);
  EXPECT_EQ(many.worst_rows->back().row, 22);
}

TEST(Rows, OneThatIsRightOnlyAtFirstIsNotLostAmongMany) {
  OutputJudge judge({.agree = "labels"}, 0.2, {});
  judge.add(sentiments(200, 0), sentiments(200, 0), rows_from(0, 200));
  judge.add(sentiments(1, 0), sentiments(1, 1), {.when = "in a timed call", .first_row = 7});
  EXPECT_THAT(outcome_of(judge.result()),
              testing::ContainsRegex("some calls only.*row 7.*timed call"));
}

TEST(Rows, ACopyThatFillsABatchCountsAgainstItsRowAlone) {
  OutputJudge judge({.agree = "labels"}, 0.2, {});
  judge.add(sentiments(100, 0), sentiments(100, 0), rows_from(0, 100));
  judge.add(std::array{listed("logits", {2, 2}, {1, 0, 1, 0})},
            std::array{listed("logits", {2, 2}, {1, 0, 0, 1})}, rows_from(100, 2, 1));
  const Agreement agreement = judge.result().agreement;
  EXPECT_TRUE(agreement.agree);
  EXPECT_EQ(describe_rows_agreeing(agreement), "labels 100 of 101");
  EXPECT_EQ(agreement.worst_rows.value().at(0).row, 0);
}

TEST(Rows, ATrueLabelBeyondTheClassesIsRefused) {
  OutputJudge judge({.agree = "labels"}, 0.2, {{0, 2}});
  EXPECT_THAT(refusal([&] {
                judge.add(sentiments(2, 0), sentiments(2, 0), rows_from(0, 2));
                return 0;
              }),
              HasSubstr("row 1 has the true label 2"));
}

TEST(PairedShares, HasAWidthWithoutChangesAndCoversWithFew) {
  // Without a changed pair, the score equation gives z^2 / (n + z^2).
  EXPECT_NEAR(paired_share_interval(0, 0, 100)[1], 3.8415 / 103.8415, 1e-5);
  EXPECT_NEAR(paired_share_interval(0, 10, 10)[0], -1, 1e-9);
  EXPECT_NEAR(paired_share_interval(3, 1, 50)[0], -paired_share_interval(1, 3, 50)[1], 1e-9);
  for (const auto& [gain, loss] : {std::pair{0.005, 0.02}, {0.0, 0.03}, {0.1, 0.05}}) {
    constexpr int pairs = 72;
    double covered = 0;
    for (int gained = 0; gained <= (gain > 0 ? 25 : 0); ++gained) {
      for (int lost = 0; lost <= 25; ++lost) {
        const int rest = pairs - gained - lost;
        const auto [low, high] = paired_share_interval(gained, lost, pairs);
        if (low > gain - loss || high < gain - loss) continue;
        covered += std::tgamma(pairs + 1) / std::tgamma(gained + 1) / std::tgamma(lost + 1) /
                   std::tgamma(rest + 1) * std::pow(gain, gained) * std::pow(loss, lost) *
                   std::pow(1 - gain - loss, rest);
      }
    }
    EXPECT_GT(covered, 0.93);
  }
}

TEST(Labels, AreReadFromWhatModelsGive) {
  const auto labels = [](Shape shape, const std::vector<double>& a, const std::vector<double>& b,
                         DType type = DType::fp32) {
    return by_rule("labels", {listed("y", shape, a, type)}, {listed("y", shape, b, type)},
                   shape[0]);
  };
  EXPECT_EQ(labels({1, 3}, {1, 5, 2}, {0, 9, 8}), "agree");
  EXPECT_THAT(labels({1, 3}, {5, 1, 2}, {NAN, 1, 2}), HasSubstr("no label"));
  EXPECT_THAT(labels({1, 2}, {NAN, NAN}, {NAN, NAN}), HasSubstr("no label"));
  EXPECT_THAT(labels({1, 2}, {1, 0}, {0, 0}), HasSubstr("no label"));
  EXPECT_THAT(labels({2}, {3, 4}, {3, 5}, DType::int64), HasSubstr("1 of 2 rows"));
  EXPECT_THAT(labels({2}, {3, 4}, {3, 5}), HasSubstr("label 5 and the baseline label 4"));
  EXPECT_THAT(labels({1, 2, 2}, {1, 0, 1, 0}, {1, 0, 0, 1}), HasSubstr("at position 1"));
  // These are two classes for each of three pixels.
  EXPECT_EQ(labels({1, 2, 1, 3}, {1, 2, 3, 0, 5, 0}, {3, 2, 1, 0, 9, 0}), "agree");
  // A lone score is a probability, unless some row shows that it is a logit.
  EXPECT_THAT(labels({2, 1}, {0.4, 0.9}, {0.6, 0.9}), HasSubstr("1 of 2 rows"));
  OutputJudge judge({.agree = "labels"}, 0.2, {});
  judge.add(std::array{listed("y", {1, 1}, {0.4})}, std::array{listed("y", {1, 1}, {0.6})},
            rows_from(0, 1));
  judge.add(std::array{listed("y", {1, 1}, {-2.5})}, std::array{listed("y", {1, 1}, {-2.1})},
            rows_from(1, 1));
  EXPECT_EQ(outcome_of(judge.result()), "agree");

  const Tensor states = listed("last_hidden_state", {1, 2}, {1, 2});
  const Tensor logits = listed("logits", {1, 2}, {2, 1});
  EXPECT_EQ(
      by_rule("labels", {states, logits, Tensor::of_bytes("cache", Content::unreadable, "a Cache")},
              {logits}),
      "agree");
  EXPECT_THAT(by_rule("labels", {states}, {states}), HasSubstr("--agree labels needs"));
}

TEST(Labels, AProbabilityStaysOneBesideOtherOutputs) {
  const auto model = [](double score) {
    return OutputList{listed("score", {1, 1}, {score}), listed("embedding", {1, 2}, {-3, 4})};
  };
  EXPECT_THAT(by_rule("labels", model(0.9), model(0.1)), HasSubstr("gives label 0"));
}

TEST(Labels, AListHasOneForEachRow) {
  const auto list = [](const std::vector<double>& labels) {
    OutputList outputs;
    for (const double label : labels) {
      const std::string place = std::to_string(outputs.size());
      outputs.push_back(listed(place, {}, {label}, DType::int64));
      outputs.back().path = {"[" + place};
    }
    return outputs;
  };
  EXPECT_EQ(by_rule("labels", list({1, 2, 3}), list({1, 2, 3}), 3), "agree");
  EXPECT_THAT(by_rule("labels", list({1, 2, 3}), list({1, 2, 0}), 3),
              testing::ContainsRegex("2 of 3 rows.*row 2"));
  EXPECT_THAT(by_rule("labels", list({1, 2, 3}), list({1, 2, 0}), 1), HasSubstr("output '2'"));
}

TEST(Labels, PaddingDoesNotHideWrongOnes) {
  const auto tags = [](double real) {
    return OutputList{
        shaped("y", {1, 200}, [&](auto i) { return i < 3 ? real : 0; }, DType::int64)};
  };
  const std::array inputs{shaped("attention_mask", {1, 200}, [](auto i) { return i < 3 ? 1 : 0; })};
  OutputJudge judge({.agree = "labels"}, 0.2, {});
  judge.add(tags(1), tags(2), {.first_row = 0, .batch = 1, .inputs = inputs});
  EXPECT_THAT(outcome_of(judge.result()), HasSubstr("3 of 3 positions"));
}

TEST(Labels, AKeptAnswerDoesNotPassOnGeneratedInputs) {
  for (const bool kept : {true, false}) {
    OutputJudge judge({.agree = "labels"}, 1e-4, {});
    for (const double score : {5, 6, 7}) {
      judge.add(std::array{listed("logits", {1, 2}, {score, 0})},
                std::array{listed("logits", {1, 2}, {kept ? 5 : score, 0})},
                {.batch = 1, .is_unseen = score > 5});
    }
    EXPECT_EQ(outcome_of(judge.result()), kept ? "unchecked" : "agree");
  }
}

TEST(Labels, MayBeFractionsBesideTrueOnesAndKeepTheirRowInTheFile) {
  OutputJudge judge({.agree = "labels"}, 0.2, {.true_labels = {3, 7}, .origins = {10, 20}});
  judge.add(std::array{listed("label", {2}, {3, 7})}, std::array{listed("label", {2}, {3, 6})},
            rows_from(0, 2));
  const Agreement agreement = judge.result().agreement;
  EXPECT_THAT(describe_accuracy(agreement), HasSubstr("50.0% against 100.0%"));
  EXPECT_EQ(agreement.worst_rows.value().at(0).row, 20);
  EXPECT_EQ(agreement.worst.value().row, 20);
}

TEST(Top5, LetsNearRivalsChangePlaces) {
  const auto scores = [](std::size_t best) {
    return OutputList{
        shaped("y", {1, 10}, [&](auto i) { return i == best ? 1 : -static_cast<double>(i); })};
  };
  EXPECT_EQ(by_rule("top5", scores(0), scores(4)), "agree");
  EXPECT_THAT(by_rule("top5", scores(0), scores(5)), HasSubstr("its label 5 at 6"));
  const OutputList two{sentiments(1, 0)[0]};
  EXPECT_THAT(by_rule("top5", two, two), HasSubstr("more than five classes"));
}

TEST(Cosine, JudgesPooledStatesAndPooledOutputs) {
  const auto model = [](const std::vector<double>& states, const std::vector<double>& pooled) {
    return OutputList{listed("last_hidden_state", {1, 2, 2}, states),
                      listed("pooler_output", {1, 2}, pooled)};
  };
  const OutputList exact = model({1, 0, 0, 1}, {3, 4});
  EXPECT_EQ(by_rule("cosine", exact, model({1, 0.2, 0, 0.8}, {6, 8.1})), "agree");
  EXPECT_THAT(by_rule("cosine", exact, model({1, 0, 0, 1}, {4, 3})),
              HasSubstr("cosine of 0.96, below 0.999"));
  EXPECT_THAT(by_rule("cosine", exact, model({0, 0, 0, 0}, {3, 4})), HasSubstr("cosine of 0,"));
  EXPECT_THAT(by_rule("cosine", exact, model({1, 0, 0, NAN}, {3, 4})), HasSubstr("NaN"));
  const OutputList zeros = model({0, 0, 0, 0}, {0, 0});
  EXPECT_EQ(by_rule("cosine", zeros, zeros), "unchecked");
  const OutputList lone{listed("y", {1, 1}, {2})};
  EXPECT_THAT(by_rule("cosine", lone, lone), HasSubstr("--agree cosine needs"));
}

TEST(Psnr, NeedsThirtyDecibels) {
  const auto image = [](double shift, DType type, double scale) {
    return OutputList{shaped(
        "y", {1, 3, 4, 4}, [&](auto i) { return scale * ((i % 2 == 0 ? 0 : 200) + shift); }, type)};
  };
  EXPECT_EQ(by_rule("psnr", image(0, DType::uint8, 1), image(8, DType::uint8, 1)), "agree");
  EXPECT_THAT(by_rule("psnr", image(0, DType::uint8, 1), image(9, DType::uint8, 1)),
              HasSubstr("29.0 dB"));
  EXPECT_THAT(by_rule("psnr", image(0, DType::fp32, 1e-5), image(20, DType::fp32, 1e-5)),
              HasSubstr("20.0 dB"));
  EXPECT_THAT(by_rule("psnr", image(NAN, DType::fp32, 1), image(NAN, DType::fp32, 1)),
              HasSubstr("NaN"));
  const OutputList logits{sentiments(1, 0)[0]};
  EXPECT_THAT(by_rule("psnr", logits, logits), HasSubstr("--agree psnr needs"));
}

/// Each of these gives a detector's outputs for one box at `x`.
using Detector = std::function<OutputList(double x, double score, std::size_t label)>;

Detector raw_yolo(bool attributes_first, bool objectness) {
  return [=](double x, double score, std::size_t label) {
    const std::size_t first = objectness ? 5 : 4;
    const std::size_t width = first + 3;
    constexpr std::size_t anchors = 50;
    const Shape shape{1, static_cast<std::int64_t>(attributes_first ? width : anchors),
                      static_cast<std::int64_t>(attributes_first ? anchors : width)};
    return OutputList{shaped("output0", shape, [&](std::size_t i) {
      const std::size_t box = attributes_first ? i % anchors : i / width;
      const std::size_t attribute = attributes_first ? i / anchors : i % width;
      if (attribute < 4) return std::array<double, 4>{x, 300, 100, 80}.at(attribute);
      if (attribute < first) return box == 7 ? score : 1e-4;
      if (objectness) return attribute == first + label ? 0.99 : 0.01;
      return box == 7 && attribute == first + label ? score : 1e-4;
    })};
  };
}

TEST(Boxes, AreMatchedInEachUsualForm) {
  const Detector suppressed = [](double x, double score, std::size_t label) {
    return OutputList{
        score < 0.25 ? listed("y", {0, 6}, {})
                     : listed("y", {1, 6}, {x, 0, x + 100, 80, score, static_cast<double>(label)})};
  };
  const Detector torchvision = [](double x, double score, std::size_t label) {
    return OutputList{listed("0.boxes", {1, 4}, {x, 0, x + 100, 80}),
                      listed("0.labels", {1}, {static_cast<double>(label)}, DType::int64),
                      listed("0.scores", {1}, {score})};
  };
  const Detector detr = [](double x, double score, std::size_t label) {
    return OutputList{
        shaped("logits", {1, 3, 4},
               [&](auto i) {
                 return i % 4 == 3 ? 2 : i == label ? 2 + std::log(score / (1 - score)) : -9;
               }),
        shaped("pred_boxes", {1, 3, 4}, [&](auto i) { return i % 4 == 0 ? x / 1000 : 0.1; })};
  };
  for (const Detector& detector : {raw_yolo(true, false), raw_yolo(false, false),
                                   raw_yolo(false, true), suppressed, torchvision, detr}) {
    const OutputList exact = detector(200, 0.9, 1);
    SCOPED_TRACE(format_shape(exact[0].info.shape));
    EXPECT_EQ(by_rule("boxes", exact, detector(205, 0.8, 1)), "agree");
    const OutputList nothing = detector(200, 0.001, 1);
    for (const OutputList& wrong : {detector(260, 0.9, 1), detector(200, 0.9, 2), nothing})
      EXPECT_THAT(by_rule("boxes", exact, wrong), HasSubstr("the baseline's box of class 1"));
    EXPECT_THAT(by_rule("boxes", nothing, exact), HasSubstr("its box of class 1"));
    EXPECT_THAT(by_rule("boxes", exact, detector(NAN, 0.9, 1)), HasSubstr("NaN"));
    EXPECT_EQ(by_rule("boxes", nothing, nothing), "unchecked");
  }
  const OutputList raw = raw_yolo(true, false)(200, 0.9, 1);
  EXPECT_THAT(by_rule("labels", raw, raw), HasSubstr("--agree labels needs"));
  const OutputList shares{shaped("y", {1, 10}, [](auto) { return 0.1; })};
  EXPECT_THAT(by_rule("boxes", shares, shares), HasSubstr("--agree boxes needs"));
}

TEST(Boxes, EmptyImagesDoNotHideADetectorThatFindsNothing) {
  const Detector detector = raw_yolo(true, false);
  OutputJudge judge({.agree = "boxes"}, 0.2, {});
  for (int row = 0; row < 200; ++row)
    judge.add(detector(200, row < 3 ? 0.9 : 0.001, 1), detector(200, 0.001, 1), rows_from(row, 1));
  EXPECT_THAT(outcome_of(judge.result()), HasSubstr("most rows differ in which there is anything"));
}

TEST(Boxes, OrderDoesNotMatterButDuplicatesDo) {
  const auto list = [](const std::vector<double>& places) {
    return OutputList{shaped("y", {std::ssize(places), 6}, [&](auto i) {
      const double x = places[i / 6];
      return std::array<double, 6>{x, 0, x + 50, 50, 0.8, 3}.at(i % 6);
    })};
  };
  EXPECT_EQ(by_rule("boxes", list({0, 100}), list({100, 0})), "agree");
  EXPECT_THAT(by_rule("boxes", list({0, 100}), list({0, 100, 101})), HasSubstr("its box"));
}

TEST(Headline, NamesNoWinnerWhoseOutputsDiffer) {
  const auto compared = [](const char* name, double speedup, bool agree) {
    return Comparison{.baseline = "a",
                      .contender = name,
                      .speedup = speedup,
                      .verdict = Verdict::faster,
                      .outputs = Agreement{agree}};
  };
  Result result;
  result.cases.emplace_back().comparisons = {compared("wrong", 96, false)};
  const std::string warning =
      "The outputs of wrong differ from those of a, so its speed does not count.";
  EXPECT_EQ(state_answer(result), warning);
  result.cases[0].comparisons.push_back(compared("right", 2, true));
  EXPECT_EQ(state_answer(result),
            "right is 2.00x faster than a (no interval), and the outputs agree. " + warning);
  result.cases.emplace_back().comparisons = {compared("wrong", 50, true),
                                             compared("right", 3, true)};
  EXPECT_EQ(state_answer(result),
            "right is 2.00x to 3.00x faster than a across 2 cases; the outputs agree. " + warning);
}

}  // namespace
}  // namespace infermeter
