// Tests how rows and a random baseline count towards agreement, and what is said of it.
#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "model/agreement_text.hpp"
#include "output_support.hpp"
#include "report/answer.hpp"
#include "stats/paired_shares.hpp"

namespace infermeter {
namespace {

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
