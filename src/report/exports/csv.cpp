#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "report/exports/exports.hpp"
#include "report/phrases.hpp"
#include "report/render/markup.hpp"

namespace infermeter {
namespace {

/// The same for every result, so that files can be joined.
constexpr std::string_view csv_header =
    "result,complete,entry,case,kind,contender,status,metric,count,mean_s,median_s,std_s,min_s,"
    "max_s,p90_s,p95_s,p99_s,baseline,statistic,paired,speedup,ci95_low,ci95_high,verdict,"
    "outputs_agree,throughput,tokens_per_second,goodput,bytes_per_second,flops_per_second,"
    "requests_ok,requests_failed,gates,warnings,error,backend,target,precision,timing,device,"
    "started,command";

/// Escaped fields by the name of their column.
struct CsvFields {
  std::map<std::string_view, std::string> values;

  void text(std::string_view column, std::string_view value) { values[column] = escape_csv(value); }
  void flag(std::string_view column, bool value) { values[column] = value ? "true" : "false"; }
  void number(std::string_view column, std::optional<double> value) {
    if (value) values[column] = fmt::format("{}", *value);
  }
  void count(std::string_view column, std::int64_t value) {
    values[column] = std::to_string(value);
  }
};

void add_row_fields(CsvFields& fields, const CaseResult& one, const ContenderResult& row) {
  fields.text("entry", one.entry.value_or(""));
  fields.text("case", one.name);
  fields.text("kind", one.kind.word());
  fields.text("contender", row.name);
  fields.text("status", name_of(row.status));
  fields.text("error", row.error.value_or(""));
  fields.text("backend", row.backend);
  fields.text("target", row.target);
  fields.text("precision", row.precision.value_or(""));
  if (one.timing) fields.text("timing", name_of(*one.timing));
  std::vector<std::string> words;
  for (const GateResult& gate : one.gates.value_or(std::vector<GateResult>{})) {
    if (gate.contender == row.name || gate.contender.empty())
      words.push_back(fmt::format("{}: {}", name_of(gate.outcome), gate.gate));
  }
  fields.text("gates", join(words, " | "));
  words.clear();
  for (const Warning& warning : one.warnings) {
    if (std::ranges::count(words, warning.code.word()) == 0) words.push_back(warning.code.word());
  }
  fields.text("warnings", join(words, " "));
}

/// Totals stand on one line only, so that summing a column counts each once.
void add_total_fields(CsvFields& fields, const ContenderResult& row) {
  fields.number("throughput", row.throughput);
  fields.number("tokens_per_second", row.tokens_per_second);
  fields.number("goodput", row.goodput);
  if (row.efficiency) {
    fields.number("bytes_per_second", row.efficiency->bytes_per_second);
    fields.number("flops_per_second", row.efficiency->flops_per_second);
  }
  if (row.requests) {
    fields.count("requests_ok", row.requests->ok);
    fields.count("requests_failed", row.requests->failed);
  }
}

void add_metric_fields(CsvFields& fields, const CaseResult& one, const ContenderResult& row,
                       const std::string& name) {
  fields.text("metric", name);
  fields.text("statistic", name_of(judged_statistic(one)));
  if (name == "latency") add_total_fields(fields, row);
  if (const Metric* metric = row.metric(name)) {
    fields.count("count", metric->count);
    fields.number("mean_s", metric->mean);
    fields.number("median_s", metric->median);
    if (times_single_calls(row)) {
      fields.number("std_s", metric->std);
      fields.number("min_s", metric->min);
      fields.number("max_s", metric->max);
      fields.number("p90_s", metric->p90);
      fields.number("p95_s", metric->p95);
      fields.number("p99_s", metric->p99);
    }
  } else if (row.averages) {
    fields.count("count", row.averages->count);
    fields.number("mean_s", row.averages->mean);
    fields.number("std_s", row.averages->std);
    fields.number("min_s", row.averages->min);
    fields.number("max_s", row.averages->max);
  }
  const Comparison* comparison = comparison_for(one, row.name, name);
  if (comparison == nullptr) return;
  fields.text("baseline", comparison->baseline);
  fields.flag("paired", comparison->paired);
  fields.number("speedup", comparison->speedup);
  if (comparison->ci95) {
    fields.number("ci95_low", (*comparison->ci95)[0]);
    fields.number("ci95_high", (*comparison->ci95)[1]);
  }
  fields.text("verdict", name_of(comparison->verdict));
  if (comparison->outputs) fields.flag("outputs_agree", comparison->outputs->agree);
}

}  // namespace

std::string render_csv(Sources sources) {
  const std::vector<std::string> columns = split(csv_header, ',');
  std::string text = std::string(csv_header) + '\n';
  const auto add_line = [&](CsvFields& fields) {
    for (const std::string& column : columns)
      text += fields.values[column] + (&column == &columns.back() ? '\n' : ',');
  };
  for (const auto& [label, result] : sources) {
    CsvFields of_result;
    of_result.text("result", label);
    of_result.flag("complete", result->complete);
    of_result.text("started", result->started);
    of_result.text("command", command_text(*result));
    for (const CaseResult& one : result->cases) {
      for (const ContenderResult& row : one.contenders) {
        CsvFields of_row = of_result;
        add_row_fields(of_row, one, row);
        of_row.text("device", one.kind == CaseKind::compare
                                  ? row.device
                                  : describe_device(row.device, result->environment));
        for (const std::string& name : metric_names(row)) {
          CsvFields fields = of_row;
          add_metric_fields(fields, one, row, name);
          add_line(fields);
        }
      }
    }
  }
  if (text.size() == csv_header.size() + 1)
    reject("csv holds a line for each contender, and there is none");
  return text;
}

}  // namespace infermeter
