// These targets take results, ours and other tools', to the tables, the exports and a comparison.
#include "app/compare/results.hpp"

#include <array>
#include <cmath>

#include "app/output_formats.hpp"
#include "base/text.hpp"
#include "compat/imports.hpp"
#include "formats/archive.hpp"
#include "fuzz.hpp"
#include "report/render/terminal.hpp"
#include "sys/files.hpp"

namespace infermeter::fuzz {
namespace {

const std::vector<std::string> foreign_files{
    R"([{"model_name":"m","mode":"csa","backend":"pytorch","precision":"fp16","image_size":[8,8],
    "batch_size":1,"test_rounds":9,"latency_mean_ms":2,"latency_std_ms":1,"latency_min_ms":1,
    "latency_max_ms":3}])",
    R"({"params":{"server_url":"http://h","steps":5,"size":"8x8","concurrency":1},"use_pe_true":
    {"success":2,"fail":1,"wall_time":5,"avg_success_time":2,"min_time":1,"max_time":3}})",
    R"([{"startComputeMs":1,"computeMs":1,"latencyMs":2,"endToEndMs":3},
    {"computeMs":1.5,"latencyMs":2.5},{"computeMs":1.2,"latencyMs":2.1}])"};

std::vector<std::string> all_results() {
  std::vector<std::string> texts = foreign_files;
  for (const char* kind : {"run", "run-gpu", "ops-gpu", "soak", "load"})
    texts.push_back(read_or_empty(fmt::format("{}/result-v1-{}.json", FIXTURES, kind)));
  return texts;
}

void require_plain_text(const Result& result) {
  const std::string text =
      render_tables(result) + render_screen(result, default_width, true) + render_warnings(result);
  require(std::ranges::none_of(text, [](unsigned char c) { return c < ' ' && c != '\n'; }));
  std::ignore = accepts([&] {
    return parse_destination("op-costs:f").format->render(std::array{Source{"", &result}});
  });
}

void check_comparison(std::span<const compare::SavedResult> before,
                      std::span<const compare::SavedResult> after) {
  const Result result = compare::compare_results(before, after, {});
  require_plain_text(result);
  for (const CaseResult& one : result.cases) {
    for (const Comparison& comparison : one.comparisons) {
      const auto [low, high] = comparison.ci95.value_or(std::array{1.0, 1.0});
      require(std::isfinite(comparison.speedup) && std::isfinite(low) && std::isfinite(high));
    }
  }
}

const Target result_files{"result-files", all_results(), [](std::string_view bytes) {
                            require_plain_text(import_result(bytes, "r.json", script_formats));
                          }};

const Target imports{
    "imports", foreign_files, [](std::string_view bytes) {
      const std::array side{compare::SavedResult{"r", import_result(bytes, "r", script_formats)}};
      check_comparison(side, side);
    }};

void collect_values(Json& json, std::vector<Json*>& values) {
  values.push_back(&json);
  if (!json.is_structured()) return;
  for (Json& item : json) collect_values(item, values);
}

/// Mutated bytes are seldom JSON, so here they choose a document and the values to spoil in it.
/// Returns the spoilt result and the original.
std::array<compare::SavedResult, 2> spoil(std::string_view bytes) {
  static const Json odd = Json::parse(R"([null, 0, -1, 1, 1e308, 5e-324, 9223372036854775807,
      -9223372036854775808, 1e7, "", "\u001b[2J\n<spoilt>", "ops", "compare", "failed", [], {}, [{}]])");
  static const auto originals = [] {
    std::vector<std::pair<Json, Result>> all;
    for (const std::string& text : all_results())
      all.emplace_back(Json::parse(text), import_result(text, "r", script_formats));
    return all;
  }();
  if (bytes.empty()) reject("no document is chosen");
  const auto at = [&](std::size_t i) { return std::size_t{static_cast<std::uint8_t>(bytes[i])}; };
  auto [document, original] = originals[at(0) % originals.size()];
  for (std::size_t i = 1; i + 2 < std::min<std::size_t>(bytes.size(), 16); i += 3) {
    std::vector<Json*> values;
    collect_values(document, values);
    *values[((at(i) << 8U) | at(i + 1)) % values.size()] = odd[at(i + 2) % odd.size()];
  }
  return {{{"a", import_result(document.dump(), "a", script_formats)}, {"b", original}}};
}

const std::vector<std::string> edits{"0abc", "3defghi", "5jklmno", "6pqr", "7stuvwx"};

const Target result_edits{"result-edits", edits, [](std::string_view bytes) {
                            const std::array sources = spoil(bytes);
                            require_plain_text(sources[0].result);
                            check_comparison(sources, std::span(sources).first(1));
                          }};

const Target exports{"exports", edits, [](std::string_view bytes) {
                       const Result result = spoil(bytes)[0].result;
                       for (const std::string name : {"html", "junit", "markdown", "csv", "gbench",
                                                      "clip-backends", "image-ab"}) {
                         std::string text;
                         if (!accepts([&] {
                               return text = parse_destination(name + ":f")
                                                 .format->render(std::array{Source{"", &result}});
                             }))
                           continue;
                         require(!contains(text, "\x1B"));
                         if (name == "html" || name == "junit")
                           require(!contains(text, "<spoilt>"));
                       }
                     }};

}  // namespace
}  // namespace infermeter::fuzz
