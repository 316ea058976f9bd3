// Tests the rules of `--agree` other than `close`.
#include <cmath>
#include <functional>

#include "output_support.hpp"

namespace infermeter {
namespace {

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

}  // namespace
}  // namespace infermeter
