#include <array>

#include "report/render/layouts.hpp"
#include "report/tables/document_tables.hpp"
#include "report/tables/paragraphs.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

TEST(Layouts, TheTerminalAlignsWideCharactersAndSkipsEmptyColumns) {
  const infermeter::Table table{.columns = {{"name"}, {"median"}, {"unused"}},
                                .rows = {{{"模型", "1 ms", ""}}, {{"b", "", ""}, "failed"}}};
  EXPECT_EQ(terminal_layout(table, 100), "        median\n  模型    1 ms\n  b     failed\n");
}

TEST(Layouts, EachKeepsTextFromActingAndOnlyCsvKeepsAnEmptyColumn) {
  const infermeter::Table table{.columns = {{"name", Align::left}, {"net"}, {"unused"}},
                                .rows = {{{"-1", "-2e-07", ""}}, {{"a|\x1b", "=1+1", ""}}}};
  EXPECT_EQ(csv_layout(table), "name,net,unused\n'-1,-2e-07,\na|\uFFFD,'=1+1,\n");
  EXPECT_EQ(markdown_layout(table),
            "| name | net |\n| --- | --- |\n| \\-1 | \\-2e-07 |\n| a\\|\uFFFD | =1+1 |\n\n");
  EXPECT_EQ(terminal_layout(table, 100), "          net\n  -1   -2e-07\n  a|\uFFFD    =1+1\n");
}

constexpr std::array metrics_with_charge{
    metric_table.front(),
    MetricInfo{"battery_charge", {Unit::Kind::number, "C"}, Better::lower, "charge", true}};

CaseResult case_with_charge(CaseKind kind) {
  CaseResult one{.name = "default", .kind = kind};
  for (const auto& [name, charge] : {std::pair{"a", 5.0}, {"b", 2.5}}) {
    ContenderResult row{.name = name, .status = Status::ok};
    row.metrics["latency"] = {.count = 10, .mean = 0.001, .median = 0.001};
    row.metrics["battery_charge"] = {.count = 10, .mean = 9, .median = charge};
    one.contenders.push_back(row);
  }
  one.comparisons.push_back({.baseline = "a",
                             .contender = "b",
                             .metric = "battery_charge",
                             .speedup = 2,
                             .ci95 = std::array{1.9, 2.1},
                             .verdict = Verdict::faster});
  return one;
}

TEST(NewMetric, ReachesTheTerminalInItsOwnUnitWithItsVerdict) {
  for (const CaseKind kind : {CaseKind::run, CaseKind::ops, CaseKind::load}) {
    const Result result{.cases = {case_with_charge(kind)}};
    const std::string text = terminal_layout(result_paragraphs(result, metrics_with_charge), 100);
    for (const char* part : {" charge", "5.00 C", "2.50 C", "2.00x faster [1.90, 2.10]"})
      EXPECT_THAT(text, HasSubstr(part)) << name_of(kind);
  }
}

TEST(NewMetric, ReachesTheTablesOfMarkdownAndThePage) {
  const CaseResult one = case_with_charge(CaseKind::run);
  const std::array cases{&one};
  const std::string answer = markdown_layout(answer_table(cases, metrics_with_charge));
  EXPECT_THAT(answer, HasSubstr("| p95 | charge |"));
  EXPECT_THAT(answer, HasSubstr("| 2.50 C |"));
  EXPECT_THAT(markdown_layout(other_verdicts_table(cases)),
              HasSubstr("| b | battery_charge | 2.00x faster [1.90, 2.10] |"));
}

}  // namespace
}  // namespace infermeter
