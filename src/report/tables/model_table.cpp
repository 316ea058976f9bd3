#include "report/tables/model_table.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/spelling.hpp"
#include "plan/contenders.hpp"
#include "report/phrases.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

using Row = ContenderResult;

constexpr std::size_t kernels_shown = 3;

/// The distinct, non-empty values that `get` gives for the rows.
template <class Get>
std::set<std::string> distinct(const CaseResult& result, Get get) {
  std::set<std::string> values;
  for (const Row& row : result.contenders) values.insert(get(row));
  values.erase("");
  return values;
}

std::set<std::string> precisions(const CaseResult& result) {
  return distinct(result, [](const Row& row) { return row.precision.value_or(""); });
}

std::set<std::string> devices(const CaseResult& result) {
  return distinct(result, [](const Row& row) { return row.device; });
}

std::string heading(const CaseResult& result, const Environment& environment) {
  std::vector<std::string> parts;
  const auto targets = distinct(result, [](const Row& row) { return short_name(row.target); });
  if (targets.size() == 1) parts.push_back(*targets.begin());
  for (const auto& entry : result.contenders.front().settings) {
    const auto has_it = [&](const Row& row) {
      return setting(row.settings, entry.first) == entry.second;
    };
    if (entry.first != "dtype" && std::ranges::all_of(result.contenders, has_it)) {
      parts.push_back(entry.first + "=" + entry.second);
    }
  }
  const auto fed =
      std::ranges::find_if(result.contenders, [](auto& row) { return !row.inputs.empty(); });
  if (fed != result.contenders.end()) parts.push_back(describe_inputs(fed->inputs));
  if (fed == result.contenders.end() && result.name != "default") parts.push_back(result.name);
  if (const auto all = precisions(result); all.size() == 1) parts.push_back(*all.begin());
  if (const auto all = devices(result); all.size() == 1)
    parts.push_back(describe_device(*all.begin(), environment));
  if (result.timing) parts.emplace_back(name_of(*result.timing));
  return join(parts, "  ");
}

std::string answer_table(const CaseResult& result, std::size_t width) {
  const std::string centre(name_of(judged_statistic(result)));
  const std::string versus = versus_heading(result);
  TextTable table;
  for (const std::string& name :
       std::vector<std::string>{centre, "±", "p95", "items/s", "GPU busy"})
    table.add_column(name);
  table.add_column(versus, TextTable::Align::left);
  table.add_column("outputs", TextTable::Align::left);
  for (const Row& row : result.contenders) {
    table.add_row(row.name);
    const Metric* latency = row.metric("latency");
    if (latency == nullptr) {
      table.set_remark(describe_absence(row));
      continue;
    }
    table.set(centre, format_figure(units::seconds, judged_time(result, *latency)));
    if (result.comparisons.empty()) table.set("±", describe_margin(*latency));
    if (times_single_calls(row)) table.set("p95", format_figure(units::seconds, latency->p95));
    if (row.throughput) table.set("items/s", format_quantity(*row.throughput));
    table.set("GPU busy", describe_gpu_busy(row));
    if (const Comparison* comparison = comparison_for(result, row.name)) {
      table.set(versus, describe_speedup(*comparison));
      if (const std::string word = describe_outputs(*comparison); !word.empty())
        table.set("outputs", word);
    }
  }
  return table.render(width);
}

std::string spread_table(const CaseResult& result, std::size_t width) {
  TextTable table;
  // The table above has the judged statistic, so this one has the other.
  const bool by_means = judged_statistic(result) == Statistic::mean;
  const char* other = by_means ? "median" : "mean";
  for (const char* name : {other, "std", "min", "p90", "p99", "max", "calls"})
    table.add_column(name);
  for (const Row& row : result.contenders) {
    const Metric* latency = row.metric("latency");
    if (latency == nullptr) continue;
    table.add_row(row.name);
    table.set(other, format_figure(units::seconds, by_means ? latency->median : latency->mean));
    table.set("calls", format_count(row.calls.value_or(latency->count)));
    if (!times_single_calls(row)) continue;
    if (latency->std) table.set("std", format_figure(units::seconds, *latency->std));
    table.set("min", format_figure(units::seconds, latency->min));
    table.set("p90", format_figure(units::seconds, latency->p90));
    table.set("p99", format_figure(units::seconds, latency->p99));
    table.set("max", format_figure(units::seconds, latency->max));
  }
  return table.render(width);
}

void set_bytes(TextTable& table, const char* column, std::optional<std::int64_t> bytes) {
  if (bytes) table.set(column, format_bytes(static_cast<double>(*bytes)));
}

/// The time that was spent in this run.
std::string describe_conversions(const std::vector<Conversion>& steps) {
  Seconds spent{};
  for (const Conversion& step : steps) spent += step.cached ? Seconds{} : step.time;
  return std::ranges::all_of(steps, &Conversion::cached) ? "cached" : format_duration(spent);
}

std::string cost_table(const CaseResult& result, std::size_t width) {
  TextTable table;
  for (const char* name :
       {"on", "precision", "conversion", "load", "first call", "host memory", "output error"})
    table.add_column(name);
  for (const Row& row : result.contenders) {
    if (row.metrics.empty()) continue;
    table.add_row(row.name);
    if (devices(result).size() > 1) table.set("on", row.device);
    if (precisions(result).size() > 1) table.set("precision", row.precision.value_or(""));
    if (row.conversions) table.set("conversion", describe_conversions(*row.conversions));
    if (row.load_time) table.set("load", format_duration(*row.load_time));
    if (row.first_call_time) table.set("first call", format_duration(*row.first_call_time));
    if (row.memory) set_bytes(table, "host memory", row.memory->host_peak_bytes);
    const Comparison* comparison = comparison_for(result, row.name);
    if (comparison != nullptr && comparison->outputs && comparison->outputs->rel_l2) {
      table.set("output error", fmt::format("{:.2g}", *comparison->outputs->rel_l2));
    }
  }
  return table.render(width);
}

std::string gpu_table(const CaseResult& result, std::size_t width) {
  TextTable table;
  static constexpr std::array<std::array<const char*, 2>, 7> times{{{"host", "host"},
                                                                    {"device", "device"},
                                                                    {"copy in", "copy_in"},
                                                                    {"compute", "compute"},
                                                                    {"copy out", "copy_out"},
                                                                    {"kernel", "kernel"},
                                                                    {"net", "kernel_net"}}};
  for (const auto& time : times) table.add_column(time[0]);
  for (const char* name : {"kernels", "GPU memory", "in tensors"}) table.add_column(name);
  for (const Row& row : result.contenders) {
    if (row.metrics.empty()) continue;
    table.add_row(row.name);
    for (const auto& [column, name] : times) {
      if (const Metric* metric = row.metric(name))
        table.set(column, format_figure(units::seconds, judged_time(result, *metric)));
    }
    if (row.kernels) table.set("kernels", fmt::format("{:.5g}", row.kernels->count));
    if (!row.memory) continue;
    set_bytes(table, "GPU memory", row.memory->gpu_peak_bytes);
    set_bytes(table, "in tensors", row.memory->gpu_allocated_bytes);
  }
  return table.render(width);
}

std::string engine_table(const CaseResult& result, std::size_t width) {
  TextTable table;
  for (const char* name : {"engine", "weights", "activations", "buffers"}) table.add_column(name);
  for (const Row& row : result.contenders) {
    if (row.metrics.empty() || !row.details || !row.details->contains("engine_bytes")) continue;
    table.add_row(row.name);
    for (const std::string name : {"engine", "weights", "activations", "buffers"}) {
      const auto found = row.details->find(name + "_bytes");
      if (found == row.details->end()) continue;
      if (const auto* bytes = std::get_if<std::int64_t>(&found->second))
        set_bytes(table, name.c_str(), *bytes);
    }
  }
  return table.render(width);
}

std::string top_kernels(const CaseResult& result, std::size_t width) {
  std::string text;
  for (const Row& row : result.contenders) {
    if (!row.kernels || row.kernels->top.empty()) continue;
    text += wrap("  ", "top kernels of " + row.name, width);
    for (const KernelUse& use :
         std::span(row.kernels->top).first(std::min(kernels_shown, row.kernels->top.size()))) {
      text += ellipsize(fmt::format("  {:>9} {:>4.4g}x  {}", format_duration(use.time),
                                    use.launches, printable(short_kernel_name(use.name))),
                        width) +
              '\n';
    }
  }
  for (const Telemetry& gpu : result.telemetry) {
    if (const std::string state = describe_telemetry(gpu); !state.empty()) {
      text += wrap("  ", gpu.device + ": " + state, width);
    }
  }
  return text;
}

std::string remarks(const CaseResult& result, std::size_t width) {
  std::string text;
  for (const Comparison& comparison : result.comparisons) {
    if (!comparison.time_to_settle) continue;
    const double seconds = std::ceil(comparison.time_to_settle->count());
    text +=
        wrap("  ",
             seconds > 3600
                 ? fmt::format("{} is too close to the threshold to settle within an hour.",
                               comparison.contender)
                 : fmt::format(
                       "{} needs about {:.0f} s of measuring to settle (--max-time, --ci-width).",
                       comparison.contender, seconds),
             width);
  }
  if (std::ranges::any_of(result.comparisons,
                          [](auto& comparison) { return !comparison.paired; })) {
    text += "  unpaired: the contenders were not interleaved.\n";
  }
  for (const Row& row : result.contenders) {
    if (!row.placement || row.placement->size() < 2) continue;
    std::vector<std::string> parts;
    for (const auto& [provider, operators] : *row.placement) {
      std::int64_t nodes = 0;
      for (const auto& entry : operators) nodes += entry.second;
      parts.push_back(fmt::format("{} on {}", nodes, provider));
    }
    text += wrap("  ", fmt::format("nodes of {}: {}", row.name, join(parts, ", ")), width);
  }
  return text;
}

}  // namespace

std::string render_model_case(const CaseResult& result, const Environment& environment,
                              std::size_t width) {
  std::vector<std::string> blocks{wrap("", heading(result, environment), width) +
                                      answer_table(result, width) + remarks(result, width),
                                  spread_table(result, width),
                                  cost_table(result, width),
                                  gpu_table(result, width),
                                  engine_table(result, width),
                                  top_kernels(result, width)};
  std::erase(blocks, "");
  return join(blocks, "\n");
}

}  // namespace infermeter
