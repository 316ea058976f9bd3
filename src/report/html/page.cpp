#include <algorithm>
#include <array>
#include <set>

#include <openssl/evp.h>

#include "base/text.hpp"
#include "plan/contenders.hpp"
#include "report/answer.hpp"
#include "report/doubts.hpp"
#include "report/gate_summary.hpp"
#include "report/html/assets.hpp"
#include "report/html/layer_data.hpp"
#include "report/html/load_data.hpp"
#include "report/html/plot_data.hpp"
#include "report/phrases.hpp"
#include "report/render/layouts.hpp"
#include "report/render/markup.hpp"
#include "report/render/terminal.hpp"
#include "report/render/terminal_text.hpp"
#include "report/tables/capacity_tables.hpp"
#include "report/tables/document_tables.hpp"
#include "report/tables/layer_tables.hpp"
#include "report/tables/tuning_table.hpp"

namespace infermeter {
namespace {

/// Returns what `table` in html/dom.js draws, or null for an empty table.
Json page_layout(const Table& table) {
  Json shown = Json::array();
  for (const PrintableColumn& column : filled_columns(table))
    shown.push_back(Json::array({column.heading, column.is_numeric(), column.cells}));
  if (shown.empty()) return nullptr;
  Json data{{"title", table.title}};
  data["columns"] = std::move(shown);
  return data;
}

/// The time of transfers is no metric, since it has no samples, but it is drawn like one.
constexpr MetricInfo transfers_bar{"transfers", units::seconds, Better::lower,
                                   "transfers", false,          {100, "transfers alone (mean)"}};

Json printable_list(const std::vector<std::string>& texts) {
  Json list = Json::array();
  for (const std::string& text : texts) {
    if (!text.empty()) list.push_back(printable(text));
  }
  return list;
}

/// Lists what all of a case's contenders have in common.
Json case_traits(const CaseResult& one, const Environment& environment) {
  const auto shared = [&](auto get) {
    const std::set<std::string> values = distinct_values(one, get);
    return values.size() == 1 ? *values.begin() : "";
  };
  const bool measured_here = one.kind != CaseKind::load && one.kind != CaseKind::compare;
  const bool target_says_more =
      one.name != "default" && one.kind != CaseKind::ops && one.kind != CaseKind::soak;
  return printable_list(
      {shared([&](auto& row) { return target_says_more ? short_name(row.target) : ""; }),
       shared([](auto& row) { return row.inputs.empty() ? "" : describe_inputs(row.inputs); }),
       shared([](auto& row) { return row.precision.value_or(""); }), shared([&](auto& row) {
         return measured_here ? describe_device(row.device, environment) : "";
       }),
       one.timing ? fmt::format("{} timing", name_of(*one.timing)) : ""});
}

Json comparison_data(const Comparison& comparison) {
  std::vector<std::string> notes;
  if (comparison.outputs) {
    if (const std::string rows = describe_rows_agreeing(*comparison.outputs); !rows.empty())
      notes.push_back(printable(rows));
  }
  if (!comparison.paired) notes.emplace_back("unpaired");
  if (!comparison.ci95) notes.emplace_back("no interval");
  if (comparison.mean_speedup)
    notes.push_back(fmt::format("speed-up by means {:.2f}x", *comparison.mean_speedup));
  Json data{{"contender", printable(comparison.contender)},
            {"baseline", printable(comparison.baseline)},
            {"metric", printable(comparison.metric)},
            {"speedup", comparison.speedup},
            {"threshold", comparison.threshold},
            {"verdict", outputs_differ(comparison) ? "differing" : name_of(comparison.verdict)},
            {"phrase", describe_speedup(comparison)},
            {"note", join(notes, ", ")}};
  if (!has_ratio(comparison)) data.erase("speedup");
  if (comparison.ci95) data["ci95"] = *comparison.ci95;
  if (comparison.outputs) data["agree"] = comparison.outputs->agree;
  if (comparison.layers) data["layers"] = layer_data(comparison, *comparison.layers);
  return data;
}

Json kernel_data(const Kernels& kernels) {
  Json top = Json::array();
  for (const KernelUse& use : kernels.top) {
    top.push_back({{"name", ellipsize(printable(short_kernel_name(use.name)), 160)},
                   {"time", use.time.count()},
                   {"text", fmt::format("{}, {:.4g} launch{}", format_duration(use.time),
                                        use.launches, use.launches == 1 ? "" : "es")}});
  }
  return top;
}

Json row_data(const CaseResult& one, const ContenderResult& row, std::size_t points) {
  Json data{{"name", printable(row.name)}, {"single", times_single_calls(row)}};
  for (const std::string& line : compiler_message(row)) data["compiler"].push_back(line);
  Json levels = Json::object();
  Json shapes = Json::object();
  const auto add_level = [&](const MetricInfo& info, double level) {
    if (level > 0)
      levels[printable(info.name)] = Json::array({level, format_figure(info.unit, level)});
  };
  for (const auto& [name, metric] : row.metrics) {
    const MetricInfo info = metric_info(name);
    add_level(info, judged_figure(one, row, name));
    if (!info.is_main()) continue;
    if (Json shape = distribution_data(metric, info.unit); !shape.is_null())
      shapes[name] = std::move(shape);
  }
  if (row.averages) add_level(metric_info("latency"), row.averages->mean);
  if (row.kernels) {
    add_level(transfers_bar, row.kernels->transfer_time.count());
    data["kernels"] = kernel_data(*row.kernels);
  }
  data["times"] = std::move(levels);
  data["shapes"] = std::move(shapes);
  if (const Metric* latency = row.metric("latency")) {
    if (times_single_calls(row) && latency->p95 > 0) data["p95"] = latency->p95;
    data["rounds"] = rounds_data(latency->rounds, judged_statistic(one), points);
  }
  if (row.throughput) data["throughput"] = *row.throughput;
  add_load_data(row, data);
  if (row.efficiency) data["efficiency"] = efficiency_data(*row.efficiency);
  if (row.soak) data["soak"] = soak_data(*row.soak);
  return data;
}

/// Lists the words that single a case out, for its badges and for the filter.
Json case_troubles(const CaseResult& one) {
  std::set<std::string> words;
  for (const ContenderResult& row : one.contenders) {
    if (row.status == Status::failed) words.insert("failed");
    if (row.status == Status::interrupted) words.insert("unfinished");
    if (row.requests && row.requests->failed > 0) words.insert("requests failed");
    if (row.check && !row.check->agree) words.insert("wrong result");
    if (row.soak && row.soak->changed_passes > 0) words.insert("results changed");
  }
  for (const Comparison& comparison : one.comparisons) {
    if (comparison.outputs && !comparison.outputs->agree) words.insert("outputs differ");
  }
  for (const GateResult& gate : one.gates.value_or(std::vector<GateResult>{})) {
    if (gate.outcome != Outcome::pass)
      words.insert(gate.outcome == Outcome::fail ? "gate failed" : "gate undecided");
  }
  return words;
}

Json tuning_data(const Tuning& tuning) {
  Json points = Json::array();
  for (const TuneCandidate& candidate : tuning.candidates) {
    if (!candidate.speedup || !candidate.error) continue;
    points.push_back({{"name", printable(candidate.name)},
                      {"fate", printable(candidate.fate.word())},
                      {"speedup", *candidate.speedup},
                      {"error", *candidate.error}});
  }
  return {{"points", std::move(points)}, {"sheet", page_layout(candidate_table(tuning))}};
}

Json case_data(const CaseResult& one, const Environment& environment, std::size_t points) {
  const std::array alone{&one};
  Json data{{"title", printable(case_title(one))}, {"statistic", name_of(judged_statistic(one))}};
  data.get_ref<Json::object_t&>().reserve(16);  // Growing would copy every value.
  if (one.metric) data["metric"] = printable(*one.metric);
  data["traits"] = case_traits(one, environment);
  data["troubles"] = case_troubles(one);
  Json& params = data["params"] = Json::object();
  for (const auto& entry : one.params)
    params[printable(entry.first)] = printable(value_text(entry.second));
  Json& comparisons = data["comparisons"] = Json::array();
  for (const Comparison& comparison : one.comparisons)
    comparisons.push_back(comparison_data(comparison));
  Json& rows = data["rows"] = Json::array();
  for (const ContenderResult& row : one.contenders) rows.push_back(row_data(one, row, points));
  data["telemetry"] = printable_list(describe_telemetry(one));
  data["answer"] = page_layout(answer_table(alone));
  add_load_data(one, data);
  if (one.tuning) data["tuning"] = tuning_data(*one.tuning);
  Json& tables = data["sheets"] = Json::array();
  for (const Table& table :
       {failure_table(alone), agreement_table(one), extent_table(alone), worst_rows_table(alone),
        request_table(one), turn_table(one), trial_table(one), server_metrics_table(one),
        conversion_table(one), percentile_table(one), setup_table(one)}) {
    if (!table.rows.empty()) tables.push_back(page_layout(table));
  }
  for (const ContenderResult& row : one.contenders) {
    if (row.layers) tables.push_back(page_layout(layer_table(row)));
  }
  return data;
}

/// Returns the model or server that a result is about, if there is only one.
std::string common_target(const Result& result) {
  std::set<std::string> targets;
  for (const CaseResult& one : result.cases) {
    for (const ContenderResult& row : one.contenders) targets.insert(short_name(row.target));
  }
  return targets.size() == 1 ? *targets.begin() : "";
}

Json result_data(const Source& source, std::size_t points) {
  const Result& result = *source.result;
  Json data{
      {"label", printable(source.label)},
      {"answer", printable(state_answer(result))},
      {"origin", printable_list({common_target(result), hardware_text(result), result.started})},
      {"caveats", printable_list(state_caveats(result))},
      {"command", command_text(result)}};
  if (const GateSummary summary(result); !summary.all().empty()) {
    data["gates"] = {{"outcome", name_of(summary.all()[0].gate->outcome)},
                     {"sentence", summary.sentence()},
                     {"sheet", page_layout(gate_table(summary.all()))}};
  }
  if (const auto doubts = explain_doubts(result.cases); !doubts.empty())
    data["doubts"] = printable_list(doubts);
  if (result.contrast) {
    data["contrast"] = Json::array({page_layout(contrast_table(*result.contrast)),
                                    page_layout(unmatched_table(*result.contrast))});
  }
  Json& warnings = data["warnings"] = Json::array();
  for (const auto& [warning, cases] : gather_warnings(result)) {
    warnings.push_back({{"code", printable(warning->code.word())},
                        {"message", printable(warning->message)},
                        {"cases", printable(cases)}});
  }
  Json& facts = data["environment"] = Json::array();
  for (const auto& [name, value] : environment_facts(result))
    facts.push_back(Json::array({printable(name), printable(value)}));
  Json& groups = data["groups"] = Json::array();
  for (const CaseGroup& group : group_cases(result)) {
    groups.push_back({{"entry", printable(group.entry)},
                      {"kind", printable(group.kind.word())},
                      {"answer", printable(state_answer(group.cases, result.environment))}});
    if (Json sweep = page_layout(sweep_table(group.cases)); !sweep.is_null())
      groups.back()["sweep"] = std::move(sweep);
    Json& cases = groups.back()["cases"] = Json::array();
    for (const CaseResult* one : group.cases)
      cases.push_back(case_data(*one, result.environment, points));
  }
  return data;
}

/// Returns what the page's script lays out, as one object for each result. All wording and every
/// table is made here, so that the page says what the terminal says.
Json page_data(Sources sources) {
  std::size_t rows = 1;
  for (const Source& source : sources) {
    for (const CaseResult& one : source.result->cases) rows += one.contenders.size();
  }
  // The more lines there are, the fewer points each has, which keeps the page small enough to send.
  const std::size_t points = std::clamp<std::size_t>(40'000 / rows, 30, 300);
  Json results = Json::array();
  for (const Source& source : sources) results.push_back(result_data(source, points));
  return results;
}

/// Returns all that the page's script knows about metrics.
Json metrics_data() {
  Json list = Json::array();
  const auto add = [&](const MetricInfo& info) {
    const bool share = info.unit.kind == Unit::Kind::share;
    list.push_back({{"name", info.name},
                    {"label", info.label},
                    {"title", info.title.empty() ? info.label : info.title},
                    {"unit", share ? "%" : info.unit.symbol},
                    {"lowerIsBetter", info.better == Better::lower},
                    {"judged", info.judged},
                    {"main", info.is_main()},
                    {"part", {{"place", info.part.place}, {"label", info.part.label}}},
                    {"curve", info.curve}});
  };
  std::ranges::for_each(metric_table, add);
  add(transfers_bar);
  return list;
}

/// Returns the hash by which a Content-Security-Policy allows one script or style.
std::string policy_hash(std::string_view text) {
  std::array<unsigned char, 32> digest{};
  if (EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1)
    fail(Cause::runtime, "OpenSSL could not compute a SHA-256 digest");
  std::array<unsigned char, 45> encoded{};
  EVP_EncodeBlock(encoded.data(), digest.data(), digest.size());
  return fmt::format("'sha256-{}'", reinterpret_cast<const char*>(encoded.data()));
}

/// Writes JSON without a `<`, so that no text in it can end its element.
std::string inert_json(const Json& json) { return replace_all(to_text(json), "<", "\\u003c"); }

/// A preview that runs no scripts gets the terminal's tables, unless they would be very long.
std::string scriptless_text(Sources sources) {
  std::string text;
  for (const Source& source : sources) {
    const Result& result = *source.result;
    text += source_heading(sources, source);
    if (sources.size() > 1) text += state_answer(result) + '\n';
    for (const std::string& caveat : state_caveats(result)) text += caveat + '\n';
    text += GateSummary(result).sentence() + '\n';
    if (result.cases.size() <= 100) text += render_tables(result) + render_warnings(result);
  }
  std::string escaped;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    escaped += escape_xml(line) + '\n';
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  return escaped;
}

}  // namespace

/// Writes one HTML page that needs no other file and may load none.
std::string render_page(Sources sources) {
  const std::string answer = sources.size() == 1 ? state_answer(*sources[0].result)
                                                 : fmt::format("{}, each measured on its own.",
                                                               counted(sources.size(), "result"));
  const std::string script = fmt::format("\"use strict\";\n{}", page_scripts());
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src {script_hash}; style-src {style_hash}; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>{answer}</title>
<style>{style}</style>
</head>
<body>
<header><p class="eyebrow"><b>infermeter</b></p><h1>{answer}</h1></header>
<main data-metrics="{metrics}"></main>
<noscript><p>The charts need JavaScript.</p><pre>{scriptless}</pre></noscript>
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
</body>
</html>
)",
      fmt::arg("script_hash", policy_hash(script)),
      fmt::arg("style_hash", policy_hash(page_styles())), fmt::arg("answer", escape_xml(answer)),
      fmt::arg("style", page_styles()), fmt::arg("scriptless", scriptless_text(sources)),
      fmt::arg("data", inert_json(page_data(sources))),
      fmt::arg("metrics", escape_xml(to_text(metrics_data()))), fmt::arg("script", script));
}

}  // namespace infermeter
