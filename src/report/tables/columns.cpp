#include "report/tables/columns.hpp"

#include "report/phrases.hpp"
#include "stats/lower_bounds.hpp"

namespace infermeter::columns {
namespace {

/// The spread of samples that are each the average of a turn says nothing about single calls.
bool has_spread(const Row& row) { return times_single_calls(*row.contender); }

/// `saved` is the same figure for a contender whose source kept only averages.
Column figure_column(const char* heading, double Metric::* field,
                     double Averages::* saved = nullptr) {
  return {heading, [=](const Row& row) -> std::string {
            if (const Metric* figures = row.figures()) {
              return (is_lower_bound(*figures, heading) ? "≥" : "") +
                     format_figure(row.metric.unit, figures->*field);
            }
            const auto& averages = row.contender->averages;
            if (!averages || saved == nullptr || !row.metric.is_latency()) return {};
            return format_figure(row.metric.unit, *averages.*saved);
          }};
}

std::string deviation_cell(const Row& row) {
  std::optional<double> value;
  if (row.metric.is_latency() && row.contender->averages) value = row.contender->averages->std;
  if (row.figures() != nullptr) value = row.figures()->std;
  return value ? format_figure(row.metric.unit, *value) : "";
}

std::string margin_cell(const Row& row) {
  const Metric* figures = row.figures();
  if (figures == nullptr || !figures->ci95 || !row.one->comparisons.empty()) return {};
  const auto [low, high] = *figures->ci95;
  return high > 0 ? fmt::format("{:.1f}%", 100 * (high - low) / (high + low)) : "";
}

std::string percent_cell(std::optional<double> share) {
  return share ? fmt::format("{:.0f}%", 100 * *share) : "";
}

std::string cached_cell(const Row& row) {
  return describe_cached_share(row.contender->cached_tokens, row.contender->input_tokens);
}

std::string cell_text(std::int64_t count) { return std::to_string(count); }
std::string cell_text(double per_second) { return format_quantity(per_second); }
std::string cell_text(Seconds time) { return format_duration(time); }
std::string cell_text(const std::string& text) { return text; }
template <class T>
std::string cell_text(const std::optional<T>& value) {
  return value ? cell_text(*value) : "";
}

template <class T>
Column field_column(const char* heading, T ContenderResult::* field) {
  return {heading, [=](const Row& row) { return cell_text(row.contender->*field); }};
}

template <class T>
Column field_column(const char* heading, T Requests::* field) {
  return {heading, [=](const Row& row) {
            return has_requests(row) ? cell_text(*row.contender->requests.*field) : "";
          }};
}

Column memory_column(const char* heading, std::optional<std::int64_t> Memory::* field) {
  return {heading, [=](const Row& row) {
            const auto bytes = row.contender->memory.value_or(Memory{}).*field;
            return bytes ? format_bytes(static_cast<double>(*bytes)) : "";
          }};
}

Column verdict_column(const char* heading, std::string (*describe)(const Comparison&)) {
  const auto cell = [=](const Row& row) {
    const Comparison* comparison = row.comparison();
    return comparison != nullptr ? describe(*comparison) : "";
  };
  return {heading, cell, Align::left};
}

Column efficiency_column(const char* heading, std::string (*describe)(const Efficiency&),
                         Align align = Align::right) {
  const auto cell = [=](const Row& row) {
    return row.contender->efficiency ? describe(*row.contender->efficiency) : "";
  };
  return {heading, cell, align};
}

/// Marks a total over the successful requests that the unfinished ones would add to.
Column bounded_by_unfinished(Column total) {
  total.cell = [plain = total.cell](const Row& row) {
    const std::string text = plain(row);
    return !text.empty() && row.contender->requests->unfinished ? "≥" + text : text;
  };
  return total;
}

}  // namespace

const Metric* Row::figures() const { return contender->metric(std::string(metric.name)); }

const Comparison* Row::comparison() const {
  return comparison_for(*one, contender->name, std::string(metric.name));
}

Column Column::headed(std::string_view other) const { return {std::string(other), cell, align}; }

Column Column::of(const MetricInfo& metric) const {
  Cell other = [metric, own = cell](const Row& row) {
    return own({row.one, row.contender, metric});
  };
  return {std::string(metric.label), std::move(other), align};
}

Column Column::where(const std::function<bool(const Row&)>& test) const {
  return {heading, [test, own = cell](const Row& row) { return test(row) ? own(row) : ""; }, align};
}

Column Column::only_if(bool wanted) const {
  return where([wanted](const Row& /*row*/) { return wanted; });
}

std::vector<Row> rows_of(const CaseResult& one, bool (*test)(const Row&)) {
  std::vector<Row> rows;
  for (const ContenderResult& contender : one.contenders) {
    if (test == nullptr || test({&one, &contender})) rows.push_back({&one, &contender});
  }
  return rows;
}

Table tabulate(std::string title, std::span<const Row> rows, const std::vector<Column>& shown,
               const Cell& remark) {
  Table table{std::move(title)};
  for (const Column& column : shown) table.columns.push_back({column.heading, column.align});
  for (const Row& row : rows) {
    Table::Row line{std::vector<std::string>(shown.size()), remark ? remark(row) : ""};
    for (std::size_t i = 0; i < (line.remark.empty() ? shown.size() : 1); ++i)
      line.cells[i] = shown[i].cell(row);
    table.rows.push_back(std::move(line));
  }
  return table;
}

Table verdict_table(std::span<const Row> rows, const Column& names,
                    std::span<const MetricInfo> metrics) {
  const auto baseline = [&](const Row& row) {
    for (const MetricInfo& metric : metrics) {
      if (const Comparison* found = Row{row.one, row.contender, metric}.comparison())
        return found->baseline;
    }
    return std::string();
  };
  std::vector<Column> shown{names, {"against", baseline, Align::left}};
  for (const MetricInfo& metric : metrics) shown.push_back(speedup.of(metric));
  return tabulate("", rows, shown);
}

bool is_measured(const Row& row) { return row.figures() != nullptr; }
bool has_enough_for_p99(const Row& row) { return is_measured(row) && row.figures()->count >= 100; }

bool has_requests(const Row& row) {
  const auto& requests = row.contender->requests;
  return requests && (requests->ok != 0 || requests->failed != 0 || requests->unfinished);
}

std::string absence(const Row& row) {
  return is_measured(row) ? "" : describe_absence(*row.contender);
}

Column separated(Column counts) {
  counts.cell = [digits = counts.cell](const Row& row) {
    const auto count = to_integer(digits(row));
    return count ? format_count(*count) : "";
  };
  return counts;
}

const Column name = field_column("contender", &ContenderResult::name);

const Column mean = figure_column("mean", &Metric::mean, &Averages::mean);
const Column median = figure_column("median", &Metric::median);
const Column deviation = Column{"std", deviation_cell}.where(has_spread);
const Column min = figure_column("min", &Metric::min, &Averages::min).where(has_spread);
const Column p90 = figure_column("p90", &Metric::p90).where(has_spread);
const Column p95 = figure_column("p95", &Metric::p95).where(has_spread);
const Column p99 = figure_column("p99", &Metric::p99).where(has_spread);
const Column max = figure_column("max", &Metric::max, &Averages::max).where(has_spread);
const Column level{"level", [](const Row& row) {
                     const Statistic statistic = row.metric.statistic(judged_statistic(*row.one));
                     const std::array by_statistic{&median, &mean, &p90, &p95, &p99};
                     return by_statistic.at(static_cast<std::size_t>(statistic))->cell(row);
                   }};
const Column margin{"±", margin_cell};

const Column speedup = verdict_column("speed-up", describe_speedup);
const Column outputs{"outputs",
                     [](const Row& row) {
                       const Comparison* comparison =
                           checked_comparison(*row.one, row.contender->name);
                       return comparison != nullptr ? describe_outputs(*comparison) : "";
                     },
                     Align::left};

const Column throughput = field_column("items/s", &ContenderResult::throughput).where(is_measured);
const Column item_rate{"items/s", [](const Row& row) {
                         const auto items =
                             static_cast<double>(row.contender->items_per_call.value_or(1));
                         const auto& requests = row.contender->throughput;
                         return requests && items > 1 ? format_quantity(*requests * items) : "";
                       }};
const Column attainment{"in --slo",
                        [](const Row& row) { return describe_share(row.contender->attainment); }};
const Column goodput = field_column("goodput", &ContenderResult::goodput).where(is_measured);
const Column token_rate =
    field_column("tokens/s", &ContenderResult::tokens_per_second).where(is_measured);
const Column gpu_busy{"GPU busy",
                      [](const Row& row) { return percent_cell(gpu_busy_share(*row.contender)); }};
const Column rate = efficiency_column("rate", describe_rate);
const Column ceiling = efficiency_column("ceiling", [](const Efficiency& efficiency) {
  return efficiency.in_cache ? "in cache" : percent_cell(efficiency.share);
});
const Column bound = efficiency_column(
    "bound", [](const Efficiency& efficiency) { return cell_text(efficiency.bound); }, Align::left);

const Column ok = field_column("ok", &Requests::ok);
const Column failed = field_column("failed", &Requests::failed);
const Column unfinished = field_column("unfinished", &Requests::unfinished);
const Column tokens_in = field_column("tokens in", &ContenderResult::input_tokens);
const Column tokens_out = field_column("tokens out", &ContenderResult::output_tokens);
const Column wall_time = field_column("wall time", &Requests::wall_time).where([](const Row& row) {
  return has_requests(row) && row.contender->requests->wall_time > Seconds{};
});
const Column fastest = field_column("fastest", &Requests::fastest);
const Column slowest = bounded_by_unfinished(field_column("slowest", &Requests::slowest));
const Column sum = bounded_by_unfinished(field_column("sum", &Requests::sum));
const Column cached{"cached", cached_cell};

const Column place{"on", [](const Row& row) {
                     return row.contender->requests ? row.contender->target : row.contender->device;
                   }};
const Column precision = field_column("precision", &ContenderResult::precision);
const Column load_time = field_column("load", &ContenderResult::load_time);
const Column first_call = field_column("first call", &ContenderResult::first_call_time);
const Column host_memory = memory_column("host memory", &Memory::host_peak_bytes);
const Column gpu_memory = memory_column("GPU memory", &Memory::gpu_peak_bytes);
const Column tensor_memory = memory_column("in tensors", &Memory::gpu_allocated_bytes);
const Column server_memory = memory_column("server memory", &Memory::server_peak_bytes);

}  // namespace infermeter::columns
