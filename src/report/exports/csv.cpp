#include <algorithm>

#include "report/phrases.hpp"
#include "report/render/layouts.hpp"
#include "report/sources.hpp"

namespace infermeter {
namespace {

/// Every file starts with these columns, so that files can be joined.
constexpr std::string_view csv_header =
    "result,complete,entry,case,kind,contender,status,metric,count,mean_s,median_s,std_s,min_s,"
    "max_s,p90_s,p95_s,p99_s,baseline,statistic,paired,speedup,ci95_low,ci95_high,verdict,"
    "outputs_agree,throughput,tokens_per_second,goodput,bytes_per_second,flops_per_second,"
    "requests_ok,requests_failed,gates,warnings,error,backend,target,precision,timing,device,"
    "started,command";
/// The `_s` columns hold only seconds. These follow them in a file that has any other unit.
constexpr std::string_view other_units_header = "unit,mean,median,std,min,max,p90,p95,p99";
/// These come last, in a file in which rows were counted.
constexpr std::string_view counted_rows_header =
    "rule,rows,rows_agreeing,accuracy,baseline_accuracy,accuracy_change_low,accuracy_change_high";

/// This fills the cells of one line of `table`, by the headings of their columns.
struct CsvFields {
  Table* table;
  std::vector<std::string> cells = std::vector<std::string>(table->columns.size());

  void text(std::string_view heading, std::string_view value, Align align = Align::left) {
    const auto column = std::ranges::find(table->columns, heading, &Table::Column::heading);
    cells.at(static_cast<std::size_t>(column - table->columns.begin())) = value;
    column->align = align;
  }
  void flag(std::string_view heading, bool value) { text(heading, value ? "true" : "false"); }
  void count(std::string_view heading, std::int64_t value) {
    text(heading, std::to_string(value), Align::right);
  }
  void number(std::string_view heading, std::optional<double> value) {
    if (value) text(heading, fmt::format("{}", *value), Align::right);
  }
};

void add_agreement_fields(CsvFields& fields, const Agreement& found) {
  fields.flag("outputs_agree", found.agree);
  if (!found.rows) return;
  fields.text("rule", found.rule.value_or(""));
  fields.count("rows", *found.rows);
  if (found.rows_agreeing) fields.count("rows_agreeing", *found.rows_agreeing);
  if (!found.accuracy) return;
  fields.number("accuracy", found.accuracy->contender);
  fields.number("baseline_accuracy", found.accuracy->baseline);
  fields.number("accuracy_change_low", found.accuracy->ci95[0]);
  fields.number("accuracy_change_high", found.accuracy->ci95[1]);
}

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
                       const MetricInfo& info) {
  const std::string name(info.name);
  const auto figure = [&](const std::string& column, std::optional<double> value) {
    fields.number(info.is_time() ? column + "_s" : column, value);
  };
  const auto spread = [&](const auto& figures) {
    figure("std", figures.std);
    figure("min", figures.min);
    figure("max", figures.max);
  };
  fields.text("metric", name);
  fields.text("statistic", name_of(info.statistic(judged_statistic(one))));
  if (!info.is_time()) fields.text("unit", info.unit.symbol);
  if (info.is_latency()) add_total_fields(fields, row);
  if (const Metric* metric = row.metric(name)) {
    fields.count("count", metric->count);
    figure("mean", metric->mean);
    figure("median", metric->median);
    if (times_single_calls(row)) {
      spread(*metric);
      figure("p90", metric->p90);
      figure("p95", metric->p95);
      figure("p99", metric->p99);
    }
  } else if (row.averages) {
    fields.count("count", row.averages->count);
    figure("mean", row.averages->mean);
    spread(*row.averages);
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
  if (comparison->outputs) add_agreement_fields(fields, *comparison->outputs);
}

void remove_csv_columns(Table& table, std::string_view header) {
  const std::vector<std::string> headings = split(header, ',');
  const auto first = std::ranges::find(table.columns, headings[0], &Table::Column::heading) -
                     table.columns.begin();
  const auto remove_from = [&](auto& list) {
    list.erase(list.begin() + first, list.begin() + first + std::ssize(headings));
  };
  remove_from(table.columns);
  for (Table::Row& row : table.rows) remove_from(row.cells);
}

bool counts_rows(Sources sources) {
  for (const Source& source : sources) {
    for (const CaseResult& one : source.result->cases) {
      for (const Comparison& comparison : one.comparisons) {
        if (comparison.outputs && comparison.outputs->rows) return true;
      }
    }
  }
  return false;
}

}  // namespace

std::string render_csv(Sources sources) {
  Table table;
  for (const std::string& heading :
       split(fmt::format("{},{},{}", csv_header, other_units_header, counted_rows_header), ','))
    table.columns.push_back({heading});
  bool only_times = true;
  for (const auto& [label, result] : sources) {
    CsvFields of_result{&table};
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
        for (const MetricInfo& metric : metrics_of(row)) {
          CsvFields fields = of_row;
          add_metric_fields(fields, one, row, metric);
          table.add_row(std::move(fields.cells));
          only_times = only_times && metric.is_time();
        }
      }
    }
  }
  if (table.rows.empty()) reject("csv holds a line for each contender, and there is none");
  if (!counts_rows(sources)) remove_csv_columns(table, counted_rows_header);
  if (only_times) remove_csv_columns(table, other_units_header);
  return csv_layout(table);
}

}  // namespace infermeter
