#include "base/text.hpp"
#include "convert/route.hpp"
#include "plan/cases.hpp"
#include "plan/contenders.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

std::vector<ContenderPlan> expand(const ContenderFlags& flags) {
  return expand_contenders(flags, [](const std::string& target) {
    std::vector<Key> keys{{"threads", Key::Type::count, {}}};
    if (!target.ends_with(".onnx")) {
      keys.push_back({"compile", Key::Type::choice, {"off", "default"}});
      keys.push_back({"arg.", Key::Type::text, {}});
    }
    return keys;
  });
}

template <class Plan>
std::vector<std::string> names_of(const std::vector<Plan>& plans) {
  std::vector<std::string> names;
  names.reserve(plans.size());
  for (const Plan& plan : plans) names.push_back(plan.name);
  return names;
}

TEST(Contenders, TargetSplitsAtTheLastAtThatStartsAKey) {
  const Target target = parse_target("a@b/m@2x.py:M@arg.to=me@host,arg.size=[1,2]");
  EXPECT_EQ(target.name, "a@b/m@2x.py:M");
  EXPECT_EQ(target.settings, (Settings{{"arg.to", "me@host"}, {"arg.size", "[1,2]"}}));
}

TEST(Contenders, APathThatExistsIsNotSplit) {
  const auto exists = [](const std::string& name) { return name == "run@lr=0.1/a.onnx"; };
  EXPECT_EQ(parse_target("run@lr=0.1/a.onnx", exists).name, "run@lr=0.1/a.onnx");
  EXPECT_EQ(parse_target("run@lr=0.1/a.onnx@library=b@c=d/e.so", exists).settings,
            (Settings{{"library", "b@c=d/e.so"}}));
}

TEST(Contenders, NamesAreDistinctWithTheirSecretsMasked) {
  EXPECT_THAT(names_of(expand({{"m.py:M"}, {"arg.token=AAAA,BBBB"}, {}})),
              ElementsAre("arg.token=***", "arg.token=*** #2"));
  EXPECT_THAT(names_of(expand({{"http://me:first@h.org", "http://me:other@h.org"}, {}, {}})),
              ElementsAre("http://me:***@h.org", "http://me:***@h.org #2"));
}

TEST(Contenders, KeysThatDoNotApplyCollapse) {
  EXPECT_THAT(names_of(expand({{"dir/m.py:M", "m.onnx"}, {"compile=off,default"}, {}})),
              ElementsAre("m.py:M compile=off", "m.py:M compile=default", "m.onnx"));
}

TEST(Contenders, AtBeatsVaryWhichBeatsSet) {
  std::vector<std::string> threads;
  for (const auto& one : expand({{"a.onnx", "b.onnx@threads=8"}, {"threads=1,2"}, {"threads=4"}})) {
    threads.push_back(one.settings.at("threads"));
  }
  EXPECT_THAT(threads, ElementsAre("1", "2", "8"));
}

TEST(Contenders, NamesAreDistinct) {
  EXPECT_THAT(names_of(expand({{"m.onnx", "m.onnx"}, {}, {}})), ElementsAre("m.onnx", "m.onnx #2"));
  EXPECT_THAT(names_of(expand({{"a/m.onnx", "b/m.onnx"}, {}, {}})),
              ElementsAre("a/m.onnx", "b/m.onnx"));
}

TEST(Contenders, MistakesAreExplained) {
  EXPECT_THAT(refusal([] { return expand({{"m.py:M"}, {"compiel=off"}, {}}); }),
              HasSubstr("did you mean 'compile'"));
  EXPECT_THAT(refusal([] { return expand({{"m.onnx"}, {}, {"compile=off"}}); }),
              HasSubstr("unknown key 'compile'"));
  EXPECT_THAT(refusal([] { return expand({{"m.py:M@compile=defualt"}, {}, {}}); }),
              HasSubstr("did you mean 'default'"));
  EXPECT_THAT(refusal([] { return expand({{"m.onnx"}, {"threads=1,"}, {}}); }), HasSubstr("empty"));
}

TEST(Cases, ShapesAdvanceTogetherAndCrossWithBatches) {
  const auto cases = expand_cases({{"a=1x8,1x16:int64", "b=1x8,1x16"}, {}, {"1,4"}, {}});
  EXPECT_THAT(names_of(cases), ElementsAre("a=1x8 b=1x8 batch=1", "a=1x8 b=1x8 batch=4",
                                           "a=1x16 b=1x16 batch=1", "a=1x16 b=1x16 batch=4"));
  EXPECT_EQ(cases[0].inputs[0].dtype, DType::int64);
  EXPECT_EQ(cases[1].params.at("batch"), Value{std::int64_t{4}});
}

TEST(Cases, DifferentNamesInOneListAreDifferentInputs) {
  const auto cases = expand_cases({{"a=1x8,b=1x3"}, {}, {}, {}});
  ASSERT_EQ(cases.size(), 1);
  EXPECT_EQ(cases[0].inputs.size(), 2);
}

TEST(Cases, MistakesAreExplained) {
  EXPECT_THAT(refusal([] { return expand_cases({{"1x-1x3"}, {}, {}, {}}); }),
              HasSubstr("not a shape"));
  EXPECT_THAT(refusal([] { return expand_cases({{}, {}, {"0"}, {}}); }), HasSubstr("--batch"));
  EXPECT_THAT(refusal([] { return expand_cases({{"a=1,2", "b=1,2,3"}, {}, {}, {}}); }),
              HasSubstr("together"));
}

TEST(Contenders, KeysCollapseByBackendAndChoicesByTarget) {
  const auto names = [](const ContenderFlags& flags) {
    std::vector<std::string> found;
    for (const ContenderPlan& contender : expand_contenders(flags, convert::keys_of))
      found.push_back(contender.name);
    return join(found, "|");
  };
  EXPECT_EQ(names({{"m.py:M"}, {"compile=off,default", "backend=torch,onnxruntime"}, {}}),
            "compile=off torch|onnxruntime|compile=default torch");
  EXPECT_EQ(names({{"m.py:M", "m.onnx"}, {}, {"dtype=bf16"}}), "m.py:M|m.onnx");
  EXPECT_THAT(refusal([&] { return names({{"m.onnx"}, {"backend=torch"}, {}}); }),
              HasSubstr("onnxruntime"));
}

TEST(Errors, BlameWhatTheCodeClosestToTheFaultNames) {
  const auto blamed = [](auto step) -> std::string {
    try {
      blaming({"--outer"}, step);
    } catch (const Error& error) {
      return error.culprit()->flag + "|" + error.culprit()->value;
    }
    return "no error";
  };
  EXPECT_EQ(blamed([] { reject("--batch: '{}' is only a message", 0); }), "--outer|");
  EXPECT_EQ(blamed([] { return parse_count("x", "--batch"); }), "--batch|x");
  EXPECT_EQ(blamed([] { return expand_cases({.shapes = {"1xq"}}); }), "--shape|");
}

}  // namespace
}  // namespace infermeter
