#include "plan/inputs.hpp"

#include <cmath>
#include <cstring>

#include "plan/cases.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

InputSpec spec_of(std::string name, std::optional<DType> type = {},
                  std::optional<std::vector<Axis>> axes = {}) {
  InputSpec spec;
  spec.name = std::move(name);
  spec.dtype = type;
  spec.axes = std::move(axes);
  return spec;
}

Axis fixed_axis(std::int64_t size) { return {size, true, {}}; }
Axis open_axis(const char* symbol) { return {{}, false, symbol}; }

ModelInfo text_model() {
  ModelInfo model;
  for (const char* name : {"input_ids", "attention_mask", "token_type_ids"}) {
    model.inputs.push_back(
        spec_of(name, DType::int64, {{open_axis("batch"), open_axis("sequence")}}));
  }
  model.inputs[0].index_bound = 50;
  return model;
}

std::vector<Tensor> inputs_for(const CaseFlags& flags, const std::vector<const ModelInfo*>& models,
                               std::size_t which = 0) {
  std::vector<Tensor> tensors;
  for (const InputRecipe& recipe :
       resolve_inputs(expand_cases(flags)[0], {}, models, which).recipes) {
    tensors.push_back(make_input(recipe, 0));
  }
  return tensors;
}

Spread range_of(const Tensor& tensor) {
  Spread range{tensor.get(0), 0, tensor.get(0)};
  for (std::size_t i = 0; i < tensor.scalars(); ++i) {
    range = {std::min(range.min, tensor.get(i)), 0, std::max(range.max, tensor.get(i))};
  }
  return range;
}

TEST(Inputs, OneShapeSettlesSharedAxesAndValuesAreValid) {
  const ModelInfo model = text_model();
  const auto tensors = inputs_for({{"1x512"}, {}, {"4"}, {}}, {&model});
  ASSERT_EQ(tensors.size(), 3);
  for (const Tensor& tensor : tensors) EXPECT_THAT(tensor.info.shape, ElementsAre(4, 512));
  EXPECT_EQ(range_of(tensors[0]).min, 0);
  EXPECT_EQ(range_of(tensors[0]).max, 49);
  EXPECT_EQ(range_of(tensors[1]).min, 1);
  EXPECT_EQ(range_of(tensors[2]).max, 0);
}

TEST(Inputs, FractionsVaryUnlessTheyAreAMask) {
  const auto varies = [](const char* name, DType type) {
    ModelInfo model;
    model.inputs.push_back(spec_of(name, type, {{fixed_axis(2), fixed_axis(16)}}));
    const std::vector<const ModelInfo*> models{&model};
    const auto recipes = resolve_inputs(expand_cases({})[0], {}, models, 0).recipes;
    const auto unseen = make_unseen_inputs(recipes, 0, 1);
    return unseen && unseen->inputs[0].data != make_input(recipes[0], 0).data;
  };
  for (const char* name : {"positions", "masked_image", "segments"})
    EXPECT_TRUE(varies(name, DType::fp32)) << name;
  for (const char* name : {"attn_mask", "mask.1"}) EXPECT_FALSE(varies(name, DType::fp32)) << name;
  EXPECT_FALSE(varies("positions", DType::int64));
}

TEST(Inputs, AFreeAxisOtherThanTheBatchShowsTheFlag) {
  const ModelInfo model = text_model();
  EXPECT_THAT(refusal([&] { return inputs_for({}, {&model}); }),
              HasSubstr("--shape input_ids=1x128"));
}

TEST(Inputs, AModelThatSaysNothingBorrowsFromItsRivalAndGetsTheSameValues) {
  ModelInfo silent;
  silent.inputs = {spec_of("x")};
  silent.inputs[0].float_type = DType::fp16;
  ModelInfo declared;
  declared.inputs = {spec_of("images", DType::fp32, {{open_axis("n"), fixed_axis(7)}})};
  const Tensor half = inputs_for({}, {&silent, &declared}, 0)[0];
  const Tensor full = inputs_for({}, {&silent, &declared}, 1)[0];
  EXPECT_THAT(half.info.shape, ElementsAre(1, 7));
  EXPECT_EQ(half.info.dtype, DType::fp16);
  for (std::size_t i = 0; i < 7; ++i) EXPECT_NEAR(half.get(i), full.get(i), 2e-3);
}

TEST(Inputs, BorrowedAxesShareTheSizeOfATypedShape) {
  ModelInfo silent;
  silent.inputs = {spec_of("input_ids"), spec_of("attention_mask")};
  silent.inputs[1].required = false;
  const ModelInfo declared = text_model();
  const auto tensors = inputs_for({{"2x16"}, {}, {}, {}}, {&silent, &declared});
  EXPECT_THAT(tensors.at(1).info.shape, ElementsAre(2, 16));
}

TEST(Inputs, ImageSizeFindsChannelsLast) {
  ModelInfo model;
  model.inputs = {spec_of("x", DType::uint8,
                          {{open_axis("n"), open_axis("h"), open_axis("w"), fixed_axis(3)}})};
  EXPECT_THAT(inputs_for({{}, {}, {}, {"32x48"}}, {&model})[0].info.shape,
              ElementsAre(1, 32, 48, 3));
}

TEST(Inputs, ExamplesRepeatAlongTheBatchAxis) {
  ModelInfo model;
  model.inputs = {spec_of("x", DType::fp32, {{Axis{2, false, {}}}})};
  model.inputs[0].example = tensor_of("x", DType::fp32, {5, 6});
  EXPECT_EQ(inputs_for({{}, {}, {"3"}, {}}, {&model})[0].data,
            tensor_of("x", DType::fp32, {5, 6, 5}).data);
}

TEST(Inputs, WrongShapesAreExplained) {
  ModelInfo model;
  model.inputs = {spec_of("images", DType::fp32, {{fixed_axis(1), fixed_axis(7)}})};
  const auto message = [&](const CaseFlags& flags) {
    return refusal([&] { return inputs_for(flags, {&model}); });
  };
  EXPECT_THAT(message({{"1x8"}, {}, {}, {}}), HasSubstr("[1, 7], so it cannot take 1x8"));
  EXPECT_THAT(message({{"1x7x1"}, {}, {}, {}}), HasSubstr("has 2 axes"));
  EXPECT_THAT(message({{}, {}, {"2"}, {}}), HasSubstr("fixes the batch size"));
  EXPECT_THAT(message({{"imgaes=1x7"}, {}, {}, {}}), HasSubstr("did you mean 'images'"));
  EXPECT_THAT(message({{"1x7:int32"}, {}, {}, {}}), HasSubstr("is fp32, not int32"));
}

TEST(Inputs, TokenIdsWithoutAShapeAreNotTakenForAnImage) {
  ModelInfo model;
  model.inputs = {spec_of("input_ids")};
  const auto message = [&] { return refusal([&] { return inputs_for({}, {&model}); }); };
  EXPECT_THAT(message(), testing::EndsWith("as in --shape input_ids=1x128:int64"));
  model.inputs = {spec_of("x")};
  model.inputs[0].index_bound = 50;
  EXPECT_THAT(message(), testing::EndsWith("as in --shape x=1x128:int64"));
  model.inputs[0].name = "pixel_values";
  EXPECT_THAT(message(), HasSubstr("1x3x224x224"));
}

/// Returns what a model with an input of `type` gets from a file that holds `data`.
Tensor fed_as(DType type, const Tensor& data) {
  ModelInfo model;
  model.inputs = {spec_of("x", type)};
  const InputFiles files{{"x.npy", InputSource::of(data)}};
  const CasePlan plan = expand_cases({{}, {"x=x.npy"}, {}, {}})[0];
  const std::array<const ModelInfo*, 1> models{&model};
  return make_input(resolve_inputs(plan, files, models, 0).recipes.at(0), 0);
}

TEST(Inputs, DataThatTheTypeCannotHoldIsRefused) {
  struct Row {
    DType from;
    double value;
    DType to;
    const char* words;
  };
  for (const Row& row : {Row{DType::int64, 300, DType::uint8, "cannot hold the value 300 in x.npy"},
                         {DType::int64, -1, DType::uint8, "value -1"},
                         {DType::int64, -1, DType::uint64, "value -1"},
                         {DType::uint64, 0x1p63, DType::int64, "value 9223372036854775808"},
                         {DType::int64, 0x1p40, DType::int32, "value 1099511627776"},
                         {DType::int8, 8, DType::int4, "value 8"},
                         {DType::uint8, 2, DType::boolean, "value 2"},
                         {DType::int32, 2049, DType::fp16, "save the data as floats"},
                         {DType::fp32, 0.5, DType::int32, "as integers"},
                         {DType::fp32, 70000, DType::fp16, "value 70000"},
                         {DType::fp64, 1e300, DType::fp32, "value 1e+300"},
                         {DType::fp32, 500, DType::fp8e4m3, "value 500"},
                         {DType::fp32, INFINITY, DType::fp8e4m3, "value inf"},
                         {DType::fp32, NAN, DType::fp4e2m1, "value nan"},
                         {DType::fp32, 1e-10, DType::fp16, "would become zero"},
                         {DType::complex64, 1, DType::fp32, "real part"}}) {
    Tensor data = Tensor::zeros({"x.npy", row.from, {2}});
    data.set(1, row.value);
    EXPECT_THAT(refusal([&] { return fed_as(row.to, data); }), HasSubstr(row.words));
  }
}

TEST(Inputs, DataThatTheTypeCanHoldArrives) {
  const Tensor fractions = tensor_of("", DType::fp64, {0.1, 1e-10, -HUGE_VAL, std::nan("")});
  EXPECT_EQ(fed_as(DType::fp16, fractions).data,
            tensor_of("", DType::fp16, {0.1, 0, -INFINITY, NAN}).data);
  EXPECT_EQ(fed_as(DType::uint8, tensor_of("", DType::int64, {0, 255})).get(1), 255);
  EXPECT_EQ(fed_as(DType::complex64, tensor_of("", DType::fp32, {1, 2})).data,
            tensor_of("", DType::fp32, {1, 0, 2, 0}).data);
  EXPECT_TRUE(fed_as(DType::fp32, tensor_of("", DType::fp64, {})).data.empty());

  Tensor wide = tensor_of("", DType::int64, {0});
  const std::int64_t odd = (std::int64_t{1} << 60) + 1;
  std::memcpy(wide.data.data(), &odd, sizeof odd);
  EXPECT_EQ(fed_as(DType::uint64, wide).data, wide.data);
  EXPECT_THAT(refusal([&] { return fed_as(DType::fp64, wide); }), HasSubstr("1152921504606846977"));
}

TEST(DTypes, EveryNarrowFloatSurvivesARoundTrip) {
  for (const DType type : {DType::fp16, DType::bf16, DType::fp8e4m3, DType::fp8e4m3fnuz,
                           DType::fp8e5m2, DType::fp8e5m2fnuz, DType::fp4e2m1}) {
    for (unsigned bits = 0; bits < 1U << bits_of(type); ++bits) {
      const Bytes stored{static_cast<std::byte>(bits), static_cast<std::byte>(bits >> 8U)};
      const double value = read_scalar(type, stored.data(), 0);
      Bytes again(2);
      write_scalar(type, again.data(), 0, value);
      ASSERT_TRUE(std::isnan(value) || again == stored) << name_of(type) << " " << bits;
    }
  }
}

TEST(DTypes, RoundsToEvenAndSaturates) {
  EXPECT_EQ(tensor_of("", DType::fp16, {2049}).get(0), 2048);
  EXPECT_EQ(tensor_of("", DType::fp16, {65504}).get(0), 65504);
  EXPECT_TRUE(std::isinf(tensor_of("", DType::fp16, {1e6}).get(0)));
  EXPECT_EQ(tensor_of("", DType::fp8e4m3, {1e6}).get(0), 448);
  EXPECT_EQ(tensor_of("", DType::int4, {3, -100}).get(1), -8);
}

}  // namespace
}  // namespace infermeter
