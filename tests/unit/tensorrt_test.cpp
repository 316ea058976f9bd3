#include <rapidcheck.h>

#include "backends/tensorrt/complaints.hpp"
#include "backends/tensorrt/engine_file.hpp"
#include "backends/tensorrt/precision.hpp"
#include "backends/tensorrt/signature.hpp"
#include "plan/inputs.hpp"
#include "support.hpp"

namespace infermeter::trt {
namespace {

std::string with_header(const std::string& json, const std::string& engine, std::size_t length) {
  std::string file;
  for (int shift = 0; shift < 32; shift += 8) file += static_cast<char>(length >> shift);
  return file + json + engine;
}

std::string engine_refusal(const std::string& file) {
  return refusal([&] { return engine_within(file, "m.engine"); });
}

TEST(EngineFile, AnUltralyticsHeaderIsLeftOut) {
  const std::string json = R"({"names": ")" + std::string(300, 'n') + R"("})";
  EXPECT_EQ(engine_within(with_header(json, "ftrt-plan", json.size()), "m"), "ftrt-plan");
  EXPECT_EQ(engine_within("ftrt{}", "m"), "ftrt{}");
}

TEST(EngineFile, NoPartOfTheHeaderIsTrusted) {
  EXPECT_THAT(engine_refusal(with_header("{}", "ftrt-plan", 0xffffffff)), HasSubstr("claims"));
  EXPECT_THAT(engine_refusal(with_header("{}", "ftrt-plan", 0)), HasSubstr("not JSON"));
  EXPECT_THAT(engine_refusal(with_header("{}", "ftrt-plan", 3)), HasSubstr("not JSON"));
  EXPECT_THAT(engine_refusal(with_header("{}", "", 2)), HasSubstr("no TensorRT engine follows"));
  const std::string deep = R"({"a":)" + std::string(200'000, '[');
  EXPECT_THAT(engine_refusal(with_header(deep, "ftrt-plan", deep.size())), HasSubstr("not JSON"));
  EXPECT_THAT(engine_refusal("\x08\x09 a model"), HasSubstr("name it .onnx"));
  EXPECT_THAT(engine_refusal("ftr"), HasSubstr("not a TensorRT engine"));
}

TEST(EngineFile, DamageGivesARefusalOrTheEndOfTheFile) {
  EXPECT_TRUE(rc::check([](const std::map<std::uint8_t, char>& damage, std::uint8_t kept) {
    std::string file = with_header(R"({"batch": 1})", "ftrt-plan", 12);
    for (const auto& [place, byte] : damage) {
      if (place < file.size()) file[place] = byte;
    }
    file.resize(std::min<std::size_t>(file.size(), kept));
    if (engine_refusal(file) == "accepted") {
      const std::string_view engine = engine_within(file, "m");
      RC_ASSERT(file.ends_with(engine) && engine.substr(1, 3) == "trt");
    } else {
      RC_ASSERT(engine_refusal(file).starts_with("'m.engine' is "));
    }
  }));
}

/// Profile 0 is for batches of 1 to 8 and tuned for 2; profile 1 for 4 to 32 and tuned for 8.
Signature two_profiles() {
  const std::vector<Range> ranges{{{1, 4}, {2, 16}, {8, 64}}, {{4, 4}, {8, 16}, {32, 64}}};
  const Port ids{"ids", DType::int32, {-1, -1}, false, false, ranges, {"", ""}};
  Port mask = ids;
  mask.name = "mask";
  return {{ids, mask}, {{"y", DType::fp16, {-1, 2}, false, false, {}, {"", ""}}}, 2};
}

std::vector<Tensor> inputs_for(const Signature& signature, const CasePlan& plan) {
  const ModelInfo model{describe_inputs(signature, 0)};
  std::vector<Tensor> inputs;
  for (const InputRecipe& recipe : resolve_inputs(plan, {}, std::array{&model}, 0).recipes)
    inputs.push_back(make_input(recipe, 0));
  return inputs;
}

CasePlan batch_of(std::int64_t size) {
  CasePlan plan;
  plan.batch = size;
  return plan;
}

TEST(Profiles, TheOptimumIsTheUsualSizeAndLikeAxesMoveTogether) {
  EXPECT_THAT(inputs_for(two_profiles(), {})[1].info.shape, ElementsAre(2, 16));
  EXPECT_THAT(inputs_for(two_profiles(), batch_of(5))[1].info.shape, ElementsAre(5, 16));
  CasePlan plan;
  InputRequest& request = plan.inputs.emplace_back();
  request.name = "ids";
  request.shape = {3, 40};
  EXPECT_THAT(inputs_for(two_profiles(), plan)[1].info.shape, ElementsAre(3, 40));
}

TEST(Profiles, TheNearestThatHoldsTheShapeIsChosen) {
  const auto chosen = [](std::int64_t batch, std::optional<std::size_t> wanted = {}) {
    return choose_profile(two_profiles(), inputs_for(two_profiles(), batch_of(batch)), wanted);
  };
  EXPECT_EQ(chosen(1), 0);
  EXPECT_EQ(chosen(7), 1);
  EXPECT_EQ(chosen(7, 0), 0);
  EXPECT_EQ(chosen(32), 1);
  EXPECT_THAT(refusal([&] { return chosen(33); }),
              HasSubstr("profile 0 takes 'ids' from 1x4 to 8x64, not 33x16; profile 1 takes 'ids' "
                        "from 4x4 to 32x64"));
  EXPECT_THAT(refusal([&] { return chosen(1, 1); }), HasSubstr("from 4x4 to 32x64, not 1x16"));
}

TEST(Profiles, AShapeTensorGetsItsOptimumAndIsNoBatch) {
  Signature signature = two_profiles();
  const Range values{{1, 1}, {4, 8}, {9, 9}};
  signature.inputs.insert(signature.inputs.begin(),
                          {"size", DType::int64, {2}, true, true, {values, values}, {"", ""}});
  std::vector<Tensor> inputs = inputs_for(signature, batch_of(3));
  EXPECT_EQ(inputs.back().data, tensor_of("size", DType::int64, {4, 8}).data);
  EXPECT_EQ(choose_profile(signature, inputs, {}), 0);
  inputs.back().set(0, 10);
  EXPECT_THAT(refusal([&] { return choose_profile(signature, inputs, 0); }),
              HasSubstr("the values of 'size' from 1x1 to 9x9, not 10x8"));
}

TEST(Profiles, AVectorisedLayoutIsRefused) {
  Signature signature = two_profiles();
  signature.outputs[0].layouts[0] = "kCHW2";
  EXPECT_THAT(refusal([&] { return choose_profile(signature, inputs_for(signature, {}), {}); }),
              HasSubstr("'y' is laid out as \"kCHW2\""));
}

Precision precision_of(const char* layer, const char* type, const char* tactic = "",
                       const char* tensor = "h", const char* sizes = "1,8") {
  return read_precision(
      fmt::format(
          R"({{"Bindings": ["x"], "Layers": [{{"Name": "fp16 int8", "LayerType": "{}",
           "Inputs": [{{"Name": "{}", "Dimensions": [{}], "Format/Datatype": "{}"}}],
           "Outputs": [{{"Name": "y", "Dimensions": [1], "Format/Datatype": "Float"}}],
           "TacticName": "{}"}}]}})",
          layer, tensor, sizes, type, tactic),
      true);
}

TEST(EnginePrecision, IsTheLowestTypeAmongTheLayers) {
  EXPECT_EQ(precision_of("Reformat", "Row major linear FP32").lowest, "fp32");
  EXPECT_EQ(precision_of("Reformat", "Row major linear FP16 format").lowest, "fp16");
  EXPECT_EQ(precision_of("kgen", "Half").lowest, "fp16");
  EXPECT_EQ(precision_of("kgen", "BFloat16").lowest, "bf16");
  EXPECT_EQ(precision_of("kgen", "Row major Int8 format").lowest, "int8");
  EXPECT_EQ(precision_of("gemm", "Float", "xmma_gemm_f32f32_tf32f32").lowest, "tf32");
  EXPECT_EQ(precision_of("gemm", "Float", "xmma_gemm_f32f32_f32f32").tf32, false);
}

TEST(EnginePrecision, Tf32IsRuledOutOnlyByAKernelsName) {
  for (const Precision& precision :
       {precision_of("MatrixMultiply", "Float"), precision_of("kgen", "Float", "__myl_FcAdd_0x1"),
        precision_of("correlation", "Float", "__myelin_CASK_STUB")}) {
    EXPECT_EQ(precision.lowest, "tf32");
    EXPECT_EQ(precision.tf32, std::nullopt);
  }
  EXPECT_EQ(precision_of("kgen", "Float", "__myl_Move_0xfc").lowest, "fp32");
  const char* gemm = R"({"Layers": [{"LayerType": "gemm", "Weights": {"Type": "Float"}}]})";
  EXPECT_EQ(read_precision(gemm, false).lowest, "fp32");
}

TEST(EnginePrecision, BytesAreNotAlwaysQuantisation) {
  EXPECT_EQ(precision_of("kgen", "UInt8").lowest, "fp32");
  EXPECT_EQ(precision_of("kgen", "Int8", "", "x [profile 1]").lowest, "fp32");
  EXPECT_EQ(precision_of("kgen", "Int8", "", "scratch", "4096").lowest, "fp32");
}

TEST(EnginePrecision, IsAbsentWhereTheEngineDoesNotTell) {
  EXPECT_EQ(precision_of("Myelin", "Float").lowest, std::nullopt);
  for (const char* text : {R"({"Layers": ["conv_fp16"], "Bindings": ["x"]})", "", "[1]", "{}",
                           R"({"Layers": [{"Inputs": 3, "Weights": 1, "LayerType": []}]})"}) {
    EXPECT_EQ(read_precision(text, true).lowest, std::nullopt) << text;
    EXPECT_EQ(read_precision(text, true).tf32, std::nullopt) << text;
  }
}

TEST(LoadFailure, TheCauseComesBeforeTensorRtsWords) {
  const auto explained = [](const std::string& error) {
    return explain_load_failure(std::vector<std::string>{"Error Code 1: Serialization", error},
                                "TensorRT 10");
  };
  for (const auto& [error, cause] : std::map<std::string, std::string>{
           {"Version tag does not match", "another version of TensorRT"},
           {"generated on an incompatible device", "another GPU"},
           {"Cannot find plugin: Mine", "plugins=PATH"},
           {"getEngineHostCodeAllowed() is false", "host_code=on"}}) {
    EXPECT_THAT(explained(error).what(), HasSubstr(cause));
    EXPECT_THAT(explained(error).what(), HasSubstr("TensorRT 10 says: " + error));
  }
  EXPECT_THAT(explained("?").what(), HasSubstr("corrupt or truncated"));
  EXPECT_EQ(explained("Cuda Runtime (out of memory)").cause(), Cause::memory);
  EXPECT_THAT(explain_load_failure({}, "TensorRT 10").what(), HasSubstr("gives no reason"));
}

}  // namespace
}  // namespace infermeter::trt
