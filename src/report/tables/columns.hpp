#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "model/metrics.hpp"
#include "model/result.hpp"
#include "report/tables/table.hpp"

// Each figure of a contender that several tables show is defined here once, as a column. A table
// picks its columns, and may give them other headings.
namespace infermeter::columns {

/// A row of a table is about one metric of one contender.
struct Row {
  const CaseResult* one;
  const ContenderResult* contender;
  MetricInfo metric = metric_table.front();

  /// Returns null if the contender does not have the metric.
  [[nodiscard]] const Metric* figures() const;
  /// Returns null if the contender has no verdict on the metric.
  [[nodiscard]] const Comparison* comparison() const;
};

/// A cell is empty where the row has no such figure.
using Cell = std::function<std::string(const Row&)>;

struct Column {
  std::string heading;
  Cell cell;
  Align align = Align::right;

  [[nodiscard]] Column headed(std::string_view other) const;
  /// Returns the same column for another metric than the row's, under that metric's label.
  [[nodiscard]] Column of(const MetricInfo& metric) const;
  /// Returns the same column with a cell only in the rows that pass `test`.
  [[nodiscard]] Column where(const std::function<bool(const Row&)>& test) const;
  /// Returns the same column, or an empty one unless it is `wanted`.
  [[nodiscard]] Column only_if(bool wanted) const;
};

/// Returns a row about latency for each contender, or for each that passes `test`.
[[nodiscard]] std::vector<Row> rows_of(const CaseResult& one, bool (*test)(const Row&) = nullptr);
/// A row for which `remark` gives a text has only that and its first cell.
[[nodiscard]] Table tabulate(std::string title, std::span<const Row> rows,
                             const std::vector<Column>& shown, const Cell& remark = {});
/// Gives each row's baseline, and its verdict on each of `metrics`.
[[nodiscard]] Table verdict_table(std::span<const Row> rows, const Column& names,
                                  std::span<const MetricInfo> metrics);

[[nodiscard]] bool is_measured(const Row& row);
[[nodiscard]] bool has_requests(const Row& row);
/// A p99 takes a hundred samples to be more than the maximum.
[[nodiscard]] bool has_enough_for_p99(const Row& row);
/// Says why the contender has no latency. It is empty if it has one.
[[nodiscard]] std::string absence(const Row& row);

extern const Column name;

// These are in the unit of the row's metric. A lower bound has "≥" in front.
/// The level is the figure that the case's verdicts rest on.
extern const Column level;
extern const Column mean, median, deviation, min, p90, p95, p99, max;

/// The margin is the half-width of the level's interval. A case with verdicts leaves it out.
extern const Column margin;
extern const Column speedup, outputs;
extern const Column throughput, goodput, token_rate, gpu_busy, rate, ceiling, bound;
/// This is a server's throughput times the size of its batches, if they hold more than one item.
extern const Column item_rate;
/// This is the share of the requests that met the limits.
extern const Column attainment;

// Counts of requests are plain digits, unless they are `separated` into thousands.
[[nodiscard]] Column separated(Column counts);
extern const Column ok, failed, unfinished, tokens_in, tokens_out;
extern const Column wall_time, sum, fastest, slowest, cached;

extern const Column place, precision, load_time, first_call;
extern const Column host_memory, gpu_memory, tensor_memory, server_memory;

}  // namespace infermeter::columns
