#include "report/tables/case_sheets.hpp"

#include <algorithm>

#include "base/spelling.hpp"
#include "report/bounded_time.hpp"
#include "report/phrases.hpp"

namespace infermeter {
namespace {

std::string time_cell(std::optional<Seconds> time) { return time ? format_duration(*time) : ""; }
std::string figure_cell(std::optional<double> time) {
  return time ? format_figure(units::seconds, *time) : "";
}
std::string rate_cell(std::optional<double> rate) { return rate ? format_quantity(*rate) : ""; }
std::string error_cell(std::optional<double> error) {
  return error ? fmt::format("{:.2g}", *error) : "";
}
std::string bytes_cell(std::optional<std::int64_t> bytes) {
  return bytes ? format_bytes(static_cast<double>(*bytes)) : "";
}
std::string count_cell(std::optional<std::int64_t> count) {
  return count ? format_count(*count) : "";
}

void start_row(Sheet& sheet, const ContenderResult& row) {
  sheet.add_row();
  sheet.set("contender", row.name);
}

void set_levels(Sheet& sheet, const CaseResult& one, const ContenderResult& row) {
  const Metric* latency = row.metric("latency");
  sheet.set(name_of(judged_statistic(one)), figure_cell(judged_latency(one, row)));
  if (latency == nullptr) return;
  sheet.set(name_of(judged_statistic(one)), describe_judged_time(one, *latency));
  if (one.comparisons.empty()) sheet.set("±", describe_margin(*latency));
  if (times_single_calls(row)) sheet.set("p95", describe_time(*latency, "p95", latency->p95));
  if (const Metric* ttft = row.metric("ttft")) sheet.set("ttft", describe_judged_time(one, *ttft));
  if (const Metric* tpot = row.metric("tpot"))
    sheet.set("tpot", figure_cell(judged_time(one, *tpot)));
  sheet.set("goodput", rate_cell(row.goodput));
  sheet.set("tokens/s", rate_cell(row.tokens_per_second));
  const Metric* kernel = row.metric("kernel");
  if (const auto& efficiency = row.efficiency) {
    if (kernel != nullptr) sheet.set("kernel", figure_cell(judged_time(one, *kernel)));
    sheet.set("rate", describe_rate(*efficiency));
    sheet.set("of ceiling", describe_ceiling(*efficiency));
    sheet.set("bound", efficiency->bound.value_or(""));
    return;
  }
  sheet.set(row.requests ? "req/s" : row.soak ? "passes/s" : "items/s", rate_cell(row.throughput));
  sheet.set("GPU busy", describe_gpu_busy(row));
}

std::string row_remark(const ContenderResult& row) {
  if (row.status == Status::failed || (row.metrics.empty() && !row.averages))
    return describe_absence(row);
  if (row.soak && row.soak->changed_passes > 0)
    return fmt::format("{} RESULTS CHANGED", row.soak->changed_passes);
  return row.status == Status::interrupted ? "unfinished" : "";
}

void add_averages(Sheet& sheet, const ContenderResult& row) {
  start_row(sheet, row);
  sheet.set("metric", "latency");
  sheet.set("samples", count_cell(row.averages->count));
  sheet.set("mean", figure_cell(row.averages->mean));
  sheet.set("std", figure_cell(row.averages->std));
  sheet.set("min", figure_cell(row.averages->min));
  sheet.set("max", figure_cell(row.averages->max));
}

void add_agreement(Sheet& sheet, const std::string& name, const std::string& against,
                   const Agreement& agreement) {
  sheet.add_row();
  sheet.set("contender", name);
  sheet.set("against", against);
  sheet.set("outputs", describe_agreement(agreement));
  sheet.set("relative error", error_cell(agreement.rel_l2));
  sheet.set("tolerance", error_cell(agreement.tolerance));
  sheet.set("largest error", error_cell(agreement.max_abs));
  if (agreement.cosine) sheet.set("cosine", fmt::format("{:.6f}", *agreement.cosine));
  sheet.set("reason", agreement.reason.value_or(""));
}

}  // namespace

Sheet answer_sheet(std::span<const CaseResult* const> cases) {
  Sheet sheet("",
              {"case",    "contender", "median", "mean",       "±",       "speed-up", "outputs",
               "p95",     "ttft",      "tpot",   "kernel",     "items/s", "req/s",    "passes/s",
               "goodput", "tokens/s",  "rate",   "of ceiling", "bound",   "GPU busy"});
  for (const CaseResult* one : cases) {
    for (const ContenderResult& row : one->contenders) {
      start_row(sheet, row);
      if (cases.size() > 1) sheet.set("case", case_title(*one));
      set_levels(sheet, *one, row);
      if (std::ranges::count(one->comparisons, row.name, &Comparison::baseline) > 0)
        sheet.set("speed-up", "baseline");
      if (const Comparison* comparison = comparison_for(*one, row.name)) {
        sheet.set("speed-up", describe_speedup(*comparison));
        if (const std::string word = describe_outputs(*comparison); !word.empty())
          sheet.set("outputs", word);
      }
      sheet.set("note", row_remark(row));
    }
  }
  return sheet;
}

Sheet percentile_sheet(const CaseResult& one) {
  Sheet sheet("Percentiles", {"contender", "metric", "samples", "mean", "std", "min", "median",
                              "p90", "p95", "p99", "max"});
  for (const ContenderResult& row : one.contenders) {
    if (row.averages) add_averages(sheet, row);
    for (const std::string& name : metric_names(row)) {
      if (row.metric(name) == nullptr) continue;
      const Metric& metric = *row.metric(name);
      start_row(sheet, row);
      sheet.set("metric", name);
      sheet.set("samples", count_cell(metric.count));
      sheet.set("mean", describe_time(metric, "mean", metric.mean));
      sheet.set("median", describe_time(metric, "median", metric.median));
      if (!times_single_calls(row)) continue;
      sheet.set("std", figure_cell(metric.std));
      sheet.set("min", describe_time(metric, "min", metric.min));
      sheet.set("p90", describe_time(metric, "p90", metric.p90));
      sheet.set("p95", describe_time(metric, "p95", metric.p95));
      if (metric.count >= 100) sheet.set("p99", describe_time(metric, "p99", metric.p99));
      sheet.set("max", describe_time(metric, "max", metric.max));
    }
  }
  return sheet;
}

Sheet agreement_sheet(const CaseResult& one) {
  Sheet sheet("Output agreement", {"contender", "against", "outputs", "relative error", "tolerance",
                                   "largest error", "cosine"});
  for (const ContenderResult& row : one.contenders) {
    const Comparison* comparison = comparison_for(one, row.name);
    if (comparison != nullptr && comparison->outputs)
      add_agreement(sheet, row.name, comparison->baseline, *comparison->outputs);
    if (row.check) add_agreement(sheet, row.name, "float64 reference", *row.check);
  }
  return sheet;
}

Sheet request_sheet(const CaseResult& one) {
  Sheet sheet("Requests",
              {"contender", "ok", "failed", "unfinished", "wall time", "fastest", "slowest"});
  for (const ContenderResult& row : one.contenders) {
    if (!row.requests ||
        (row.requests->ok + row.requests->failed == 0 && !row.requests->unfinished))
      continue;
    start_row(sheet, row);
    sheet.set("ok", count_cell(row.requests->ok));
    sheet.set("failed", count_cell(row.requests->failed));
    sheet.set("unfinished", count_cell(row.requests->unfinished));
    if (row.requests->wall_time > Seconds{})
      sheet.set("wall time", time_cell(row.requests->wall_time));
    sheet.set("fastest", time_cell(row.requests->fastest));
    sheet.set("slowest", time_cell(row.requests->slowest));
    sheet.set("tokens in", count_cell(row.input_tokens));
    sheet.set("cached", describe_cached(row));
    sheet.set("tokens out", count_cell(row.output_tokens));
  }
  return sheet;
}

Sheet failure_sheet(std::span<const CaseResult* const> cases) {
  Sheet sheet("Failed requests", {"case", "contender", "count", "cause", "first message"});
  for (const CaseResult* one : cases) {
    for (const ContenderResult& row : one->contenders) {
      if (!row.requests) continue;
      for (const FailureCount& failure : row.requests->failures) {
        start_row(sheet, row);
        if (cases.size() > 1) sheet.set("case", one->name);
        sheet.set("count", count_cell(failure.count));
        sheet.set("cause", failure.cause);
        sheet.set("first message", failure.message);
      }
    }
  }
  return sheet;
}

Sheet conversion_sheet(const CaseResult& one) {
  Sheet sheet("Conversions", {"contender", "step", "tool", "took", "done", "file"});
  for (const ContenderResult& row : one.contenders) {
    if (!row.conversions) continue;
    for (const Conversion& conversion : *row.conversions) {
      start_row(sheet, row);
      sheet.set("step", conversion.step);
      sheet.set("tool", conversion.tool);
      sheet.set("took", time_cell(conversion.time));
      sheet.set("done", conversion.cached ? "earlier, cached" : "in this run");
      sheet.set("file", conversion.file);
    }
  }
  return sheet;
}

Sheet setup_sheet(const CaseResult& one) {
  Sheet sheet("Set-up and memory",
              {"contender", "backend", "on", "precision", "load", "first call", "warm-up calls",
               "host memory", "GPU memory", "in tensors", "server memory", "settings"});
  for (const ContenderResult& row : one.contenders) {
    start_row(sheet, row);
    sheet.set("backend", row.backend);
    sheet.set("on", row.requests ? row.target : row.device);
    sheet.set("precision", row.precision.value_or(""));
    sheet.set("load", time_cell(row.load_time));
    sheet.set("first call", time_cell(row.first_call_time));
    if (row.warmup) sheet.set("warm-up calls", count_cell(row.warmup->calls));
    const Memory memory = row.memory.value_or(Memory{});
    sheet.set("host memory", bytes_cell(memory.host_peak_bytes));
    sheet.set("GPU memory", bytes_cell(memory.gpu_peak_bytes));
    sheet.set("in tensors", bytes_cell(memory.gpu_allocated_bytes));
    sheet.set("server memory", bytes_cell(memory.server_peak_bytes));
    std::vector<std::string> settings;
    for (const auto& [key, value] : row.settings) {
      std::string pair = key + "=" + value;
      if (!contains(" " + row.name + " ", " " + pair + " ")) settings.push_back(std::move(pair));
    }
    sheet.set("settings", join(settings, " "));
  }
  return sheet;
}

}  // namespace infermeter
