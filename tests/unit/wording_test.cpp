#include "model/speedup_text.hpp"
#include "plan/given_names.hpp"
#include "report/answer.hpp"
#include "report/doubts.hpp"
#include "report/renaming.hpp"
#include "report/render/terminal.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

CaseResult doubted_case(CaseKind kind, std::optional<OpenEnum<Doubt>> doubt,
                        const std::string& baseline = "a", const std::string& contender = "b") {
  CaseResult one{.name = "default", .kind = kind};
  for (const std::string& name : {baseline, contender}) {
    one.contenders.push_back({.name = name, .status = Status::ok});
    one.contenders.back().metrics["latency"] = {.count = 10, .mean = 0.001, .median = 0.001};
  }
  one.comparisons.push_back({.baseline = baseline,
                             .contender = contender,
                             .speedup = 0.5,
                             .ci95 = std::array{0.25, 1.25},
                             .threshold = 0.01,
                             .rounds = 9,
                             .doubt = std::move(doubt)});
  return one;
}

TEST(Doubts, ARatioBelowOneIsTurnedOverWithItsInterval) {
  const Result result{.cases = {doubted_case(CaseKind::run, Doubt::noisy_rounds)}};
  EXPECT_EQ(describe_speedup(result.cases[0].comparisons[0]),
            "2.00x inconclusive (maybe slower) [0.80, 4.00]");
  EXPECT_EQ(state_answer(result),
            "b against a is inconclusive (maybe 2.00x slower, 95% interval 0.80 to 4.00).");
}

TEST(Doubts, TooFewRoundsTakeThePlaceOfTheInterval) {
  Result result{.cases = {doubted_case(CaseKind::run, Doubt::few_rounds)}};
  Comparison& comparison = result.cases[0].comparisons[0];
  EXPECT_EQ(describe_speedup(comparison), "2.00x inconclusive (maybe slower, 9 of 10 rounds)");
  comparison.speedup = 4.17;
  EXPECT_EQ(describe_speedup(comparison), "4.17x inconclusive (9 of 10 rounds)");
  EXPECT_THAT(state_answer(result), HasSubstr("(speed-up 4.17x, 9 of 10 rounds)"));
}

TEST(Doubts, ACapacityThatIsALowerBoundGivesNoRatio) {
  Result result{.cases = {doubted_case(CaseKind::load, Doubt::withheld)}};
  result.cases[0].metric = "capacity";
  Comparison& comparison = result.cases[0].comparisons[0];
  comparison.metric = "capacity";
  EXPECT_THAT(describe_speedup(comparison), HasSubstr("2.00x"));
  comparison.ci95.reset();
  EXPECT_EQ(describe_speedup(comparison), "inconclusive (no ratio)");
  EXPECT_THAT(state_answer(result),
              HasSubstr("b against a is inconclusive (a capacity is only a lower bound)."));
}

TEST(Doubts, EachCommandNamesItsOwnFlagsOnce) {
  for (const auto& [kind, flag] : {std::pair{CaseKind::run, "--repeats"},
                                   {CaseKind::ops, "--repeats"},
                                   {CaseKind::load, "--requests"},
                                   {CaseKind::compare, "--before"}}) {
    Result result{.cases = {doubted_case(kind, Doubt::processes_differ)}};
    auto& comparisons = result.cases[0].comparisons;
    comparisons.push_back(comparisons[0]);
    comparisons[1].metric = "ttft";
    const std::string text = render_tables(result, 200);
    EXPECT_THAT(text, HasSubstr("Inconclusive for b (latency, ttft): speeds differ"));
    EXPECT_THAT(text, HasSubstr(flag));
    EXPECT_EQ(text.find(flag), text.rfind(flag));
  }
}

TEST(Doubts, EveryCauseHasACure) {
  for (const char* word : spellings(Doubt{})) {
    const std::vector cases{doubted_case(CaseKind::load, OpenEnum<Doubt>::from_word(word))};
    EXPECT_THAT(explain_doubts(cases), ElementsAre(HasSubstr(" --"))) << word;
  }
}

TEST(Doubts, ManyCasesShareALine) {
  std::vector<CaseResult> cases;
  for (int i = 1; i <= 5; ++i) {
    cases.push_back(doubted_case(CaseKind::ops, Doubt::noisy_rounds));
    cases.back().name = fmt::format("dim={}", i);
    cases.back().comparisons[0].time_to_settle = Seconds{i};
  }
  EXPECT_THAT(explain_doubts(cases),
              ElementsAre("Inconclusive for dim=1, dim=2, dim=3 and 2 more: the times vary too "
                          "much. To settle it, raise --max-time or --iterations; it needs from "
                          "about 1 s to about 5 s of measuring."));
}

TEST(Doubts, AnUnknownOneIsQuotedAndAMissingOneIsPassedOver) {
  std::vector cases{doubted_case(CaseKind::run, OpenEnum<Doubt>::from_word("solar-wind"))};
  EXPECT_THAT(explain_doubts(cases), ElementsAre("Inconclusive for b: solar-wind."));
  cases[0].comparisons[0].doubt.reset();
  EXPECT_THAT(explain_doubts(cases), ElementsAre());
}

std::vector<std::string> names_on_screen(std::vector<std::string> names) {
  if (const auto shortened = shorten_names(names)) {
    for (std::string& name : names) name = shortened->by_full_name.at(name);
  }
  return names;
}

TEST(ShortNames, KeepWholeWordsOfWhatDiffers) {
  EXPECT_THAT(
      names_on_screen({"checkpoints/run-17/detector.onnx", "checkpoints/run-18b/detector.onnx"}),
      ElementsAre("17", "18b"));
  EXPECT_THAT(names_on_screen({"the_detector_of_march.onnx", "the_detector_of_march_int8.onnx"}),
              ElementsAre("march", "march_int8"));
  EXPECT_THAT(
      names_on_screen({"a_rather_long_model.pt gain=-0.25", "a_rather_long_model.pt gain=-1.25"}),
      ElementsAre("gain=-0.25", "gain=-1.25"));
  EXPECT_THAT(
      names_on_screen({"old/exported/model.onnx threads=1", "new/exported/model.onnx threads=2"}),
      ElementsAre("old...threads=1", "new...threads=2"));
  EXPECT_THAT(names_on_screen({"models/a.onnx", "models/b.onnx"}),
              ElementsAre("models/a.onnx", "models/b.onnx"));
}

TEST(ShortNames, AreForATerminalOrATableThatWouldNotFit) {
  const std::string folder = "experiments/of/the/second/week/";
  const Result result{.complete = true,
                      .cases = {doubted_case(CaseKind::run, Doubt::noisy_rounds,
                                             folder + "old/m.onnx", folder + "new/m.onnx")}};
  EXPECT_EQ(render_screen(result, 140, false), render_tables(result, 140));
  EXPECT_THAT(render_tables(result, 100), Not(HasSubstr("shortened")));
  for (const std::string& text :
       {render_screen(result, 140, true), render_screen(result, 100, false)}) {
    EXPECT_THAT(text, HasSubstr("'" + folder + "NAME/m.onnx'"));
    EXPECT_EQ(text.find(folder), text.rfind(folder));
    EXPECT_THAT(text, HasSubstr("vs old\n"));
    EXPECT_THAT(text, HasSubstr("Inconclusive for new:"));
  }
}

TEST(ShortNames, AreAlsoForTheRowsOfCompare) {
  Result result{.complete = true};
  for (const char* size : {"small", "large"}) {
    result.cases.push_back(doubted_case(CaseKind::compare, Doubt::noisy_rounds));
    result.cases.back().name = fmt::format("the_detector_of_march_{}.onnx", size);
  }
  EXPECT_THAT(render_screen(result, 100, true), HasSubstr("\n  large  1.00 ms"));
}

TEST(GivenNames, AreCheckedAndCounted) {
  const auto read = [](const std::string& text, std::size_t skipped = 0) {
    try {
      return join(read_names({.values = {{"--names", {text}}}}, {"x", "y"}, skipped), "|");
    } catch (const Error& error) {
      return std::string(error.what());
    }
  };
  EXPECT_EQ(read("旧, \"a, b\""), "旧|a, b");
  EXPECT_THAT(read("a"), HasSubstr("1 name for 2 contenders: 'x', 'y'"));
  EXPECT_THAT(read("a,b,c", 1), HasSubstr("none for what --vary skips"));
  EXPECT_THAT(read("a,a"), HasSubstr("'a' twice"));
  EXPECT_THAT(read("a,"), HasSubstr("name 2 is empty"));
  EXPECT_THAT(read("a\x1b,b"), HasSubstr("U+001B"));
  EXPECT_THAT(read("a\xff,b"), HasSubstr("not UTF-8"));
  EXPECT_EQ(read(std::string(100, 'a') + ",b"), std::string(100, 'a') + "|b");
  EXPECT_THAT(read(std::string(101, 'a') + ",b"), HasSubstr("longer than 100"));
}

}  // namespace
}  // namespace infermeter
