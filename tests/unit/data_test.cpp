#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "convert/calibration.hpp"
#include "formats/prompts.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

std::string examples_of(const DataRequest& request, const std::string& bytes) {
  std::vector<std::string> rows;
  for (const Example& row : parse_examples(bytes, request).rows)
    rows.push_back(fmt::format("{}: {} = {}", row.name, join(row.values, " & "), row.truth));
  return join(rows, "|");
}

TEST(Data, EachExampleKeepsItsLineAndItsOtherColumns) {
  EXPECT_EQ(examples_of({"a.txt"}, "one\r\n\r\n two \r\n"),
            "a.txt line 1: one = |a.txt line 3: two = ");
  EXPECT_EQ(examples_of({"a.csv", {"q", "A"}, "label"},
                        "Title\nLabel;a;q\nyes;\"b;\nc\";d\n;;\n 0 ;e;f\n"),
            "a.csv line 3: d & b;\nc = yes|a.csv line 6: f & e = 0");
  EXPECT_EQ(examples_of({"a.jsonl", {}, "gold.id"}, "\n{\"text\":\"a\",\"gold\":{\"id\":2}}\n"),
            "a.jsonl line 2: a = 2");
  EXPECT_EQ(examples_of({"a.json"}, R"(["a", {"Text": "b"}])"),
            "a.json item 1: a = |a.json item 2: b = ");
  EXPECT_EQ(examples_of({"a.txt", {}, "label"}, "text\tlabel\na, b\t1\n"),
            "a.txt line 2: a, b = 1");
}

TEST(Data, AFaultIsNamedWithItsLineAndItsFlag) {
  const auto why = [](const DataRequest& request, const std::string& bytes) {
    return refusal([&] { return parse_examples(bytes, request); });
  };
  EXPECT_THAT(
      why({"a.csv"}, "sentence,label\na,1\n"),
      HasSubstr("no column 'text'; its first line is 'sentence,label'. Name the column with "
                "--data-column"));
  EXPECT_THAT(why({"a.csv", {}, "lable"}, "text,label\na,1\n"),
              HasSubstr("no column 'lable' for --truth-column; did you mean 'label'?"));
  EXPECT_THAT(why({"a.csv", {}, "label"}, "text,label\na,1\nb\n"),
              HasSubstr("'a.csv', line 3: nothing in 'label'"));
  EXPECT_THAT(why({"a.csv", {}, "label"}, "text,label,Label\na,1,2\n"), HasSubstr("more than one"));
  for (const std::string label : {"NaN", "-Infinity"}) {
    EXPECT_THAT(why({"a.jsonl", {}, "y"}, R"({"text": "a", "y": )" + label + "}"),
                HasSubstr("line 1: nothing in 'y'"));
  }
  EXPECT_THAT(why({"a.jsonl", {"a", "b"}}, "{\"a\":\"x\",\"b\":\"y\"}\n{\"a\":\"x\",\"b\":null}"),
              HasSubstr("line 2: nothing in 'b', which --data-column names"));
}

/// This is one case of a file whose rows each hold their own number.
struct NumberedRows {
  NumberedRows(std::int64_t count, std::int64_t batch, std::int64_t width = 1) {
    const TensorInfo info{"x.npy", DType::int64, {count, width}};
    files["x.npy"] = {info, [](std::int64_t first, std::int64_t rows) {
                        Tensor tensor = Tensor::zeros({"x.npy", DType::int64, {rows, 1}});
                        for (std::int64_t i = 0; i < rows; ++i)
                          tensor.set(static_cast<std::size_t>(i), static_cast<double>(first + i));
                        return tensor;
                      }};
    InputRecipe recipe{{"x", DType::int64, {batch, width}}, 0, Fill::copy};
    recipe.source = std::make_shared<InputSource>(files["x.npy"]);
    recipe.has_rows = true;
    ResolvedInputs& inputs = cases.emplace_back(ResolvedInputs{{recipe}, batch});
    inputs.rows = count;
  }

  InputFiles files;
  std::vector<ResolvedInputs> cases;
};

TEST(Calibration, RowsFromTheWholeFileMoveToItsEndWithTheirLabels) {
  NumberedRows data(100, 2);
  const convert::Calibration calibration = convert::choose_calibration(data.cases);
  ASSERT_EQ(calibration.rows.size(), 25U);
  EXPECT_LT(calibration.rows.front(), 4);
  EXPECT_GE(calibration.rows.back(), 96);
  EXPECT_EQ(std::ranges::count_if(calibration.rows, [](auto row) { return row % 2 == 1; }), 12);
  const Tensor given = convert::calibration_input(data.cases[0].recipes[0], calibration, 0);

  InputRows rows{0, std::vector<std::int64_t>(100)};
  std::iota(rows.labels.begin(), rows.labels.end(), 0);
  for (const std::int64_t label : rows.labels) rows.names.push_back(std::to_string(label));
  convert::keep_apart(calibration, data.files, rows);
  EXPECT_EQ(rows.calibration, 25);
  EXPECT_EQ(data.files["x.npy"].read(75, 25).data, given.data);
  const Tensor all = data.files["x.npy"].read(0, 100);
  for (std::size_t i = 0; i < 100; ++i) {
    EXPECT_EQ(all.get(i), rows.labels[i]);
    EXPECT_EQ(all.get(i), rows.origins[i]);
    EXPECT_EQ(rows.names[i], std::to_string(rows.labels[i]));
  }
  EXPECT_EQ(std::set(rows.labels.begin(), rows.labels.end()).size(), 100U);
}

TEST(Calibration, NoRowIsKeptApartThatACaseNeeds) {
  for (const auto& [count, batch] : {std::pair{63, 1}, {100, 100}, {100, 76}}) {
    const convert::Calibration all = convert::choose_calibration(NumberedRows(count, batch).cases);
    EXPECT_FALSE(all.is_kept_apart());
    EXPECT_EQ(std::ssize(all.rows), count);
  }
}

TEST(Calibration, ItIsBoundedInRowsAndInBytes) {
  EXPECT_EQ(convert::choose_calibration(NumberedRows(100'000, 1).cases).rows.size(), 512U);
  EXPECT_EQ(convert::choose_calibration(NumberedRows(100'000, 1, 1'000'000).cases).rows.size(),
            16U);
}

}  // namespace
}  // namespace infermeter
