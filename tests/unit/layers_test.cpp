// These cover how layers are traced through fusions, matched, and blamed for an error.
#include <cmath>

#include "backends/onnxruntime/fusions.hpp"
#include "backends/onnxruntime/profile.hpp"
#include "judge/layers/error_jump.hpp"
#include "judge/layers/matching.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

ort::GraphNode graph_node(const std::string& name, std::string op, std::vector<std::string> inputs,
                          std::string output) {
  return {name, std::move(op), std::move(inputs), {std::move(output)}, {name}};
}

TEST(Fusions, AVanishedNodeGoesToTheNeighbourThatTookItIn) {
  const std::array source{
      graph_node("conv1", "Conv", {"x", "w"}, "a"), graph_node("act1", "Relu", {"a"}, "b"),
      graph_node("conv2", "Conv", {"b", "w"}, "c"), graph_node("skip", "Add", {"c", "b"}, "d"),
      graph_node("act2", "Relu", {"d"}, "e"),       graph_node("head", "MatMul", {"e", "w"}, "f"),
      graph_node("bias", "Add", {"f", "w"}, "y")};
  const std::array optimized{graph_node("b_nchwc", "Conv", {"x", "w"}, "t0"),
                             graph_node("c_nchwc", "Conv", {"t0", "w", "", "t0"}, "t1"),
                             graph_node("ReorderOutput", "ReorderOutput", {"t1"}, "e"),
                             graph_node("e_QuantizeLinear", "DynamicQuantizeLinear", {"e"}, "q"),
                             graph_node("head_quant", "MatMulIntegerToFloat", {"q"}, "y"),
                             graph_node("stray", "Shape", {"e"}, "s")};
  const auto layers = ort::trace_fusions(source, optimized);
  EXPECT_THAT(layers.at("b_nchwc"), ElementsAre("conv1", "act1"));
  EXPECT_THAT(layers.at("c_nchwc"), ElementsAre("conv2", "skip", "act2"));
  EXPECT_THAT(layers.at("e_QuantizeLinear"), ElementsAre("head", "bias"));
  EXPECT_THAT(layers.at("ReorderOutput"), ElementsAre());
}

TEST(Profile, OnAGpuANodeHasTheTimeOfItsKernels) {
  std::string events;
  for (const int microseconds : {900, 900, 900, 4, 5, 60}) {
    events += fmt::format(
        R"({}{{"cat":"Node","name":"n_kernel_time","dur":70,"args":{{"op_name":"Conv"}}}},)"
        R"({{"cat":"Kernel","name":"gemm","dur":{}}},{{"cat":"Session","name":"model_run"}})",
        events.empty() ? "[" : ",", microseconds);
  }
  const Layer layer = ort::layers_in_profile(events + "]", std::nullopt, true).at(0);
  EXPECT_DOUBLE_EQ(layer.time.count(), 5e-6);
  EXPECT_THAT(layer.kernels.value(), ElementsAre("gemm"));
}

TEST(Matching, AFusedGroupMeetsTheSumOfItsParts) {
  std::vector<Layer> parts{{"a.conv", "Conv2d", 4s, 0, {"a.conv"}},
                           {"a.bn", "BatchNorm2d", 2s, 0, {"a.bn"}},
                           {"pool", "MaxPool2d", 2s, 0, {"pool"}}};
  account_for_call(parts, 10s);
  EXPECT_EQ(parts.back().time, 2s);
  EXPECT_DOUBLE_EQ(parts[0].share, 0.4);
  const std::vector<Layer> fused{{"fused", "Conv", 3s, 0, {"a.conv", "a.bn"}},
                                 {"pool", "kernel", 1s}};
  const LayerComparison found = match_layers(parts, fused);
  ASSERT_EQ(found.groups.size(), 3U);
  EXPECT_EQ(found.groups[0].name, "a.conv + .bn");
  EXPECT_EQ(found.groups[0].baseline, 6s);
  EXPECT_EQ(found.groups[0].contender, 3s);
  // A name alone, without a source, matches nothing.
  EXPECT_FALSE(found.groups[1].contender);
  EXPECT_THAT(found.matched, ElementsAre(0.75, 0.75));
}

TEST(ErrorJump, CountsOnlyIfItIsStillThereAlone) {
  const auto outputs = [](double second, double third) {
    return std::vector{sum_up_layer_output("a", "one", tensor_of("", DType::fp32, {1, 2})),
                       sum_up_layer_output("b", "two", tensor_of("", DType::fp32, {second, 2})),
                       sum_up_layer_output("c", "three", tensor_of("", DType::fp32, {third, 2}))};
  };
  const std::vector<LayerOutput> right = outputs(1, 1);
  const std::vector<LayerOutput> unfused = outputs(HUGE_VAL, NAN);
  const ErrorTrail trail(right, unfused);
  EXPECT_EQ(trail.first_jump(0.02, true, [&](auto&) { return outputs(HUGE_VAL, NAN); })
                .value()
                .cause.word(),
            "overflow");
  const ErrorJump alone =
      trail.first_jump(0.02, true, [&](auto&) { return outputs(1, 9); }).value();
  EXPECT_EQ(alone.layer, "three");
  EXPECT_EQ(alone.cause.word(), "rounding");
}

}  // namespace
}  // namespace infermeter
