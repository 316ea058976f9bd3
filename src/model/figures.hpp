#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "model/lookups.hpp"
#include "model/metrics.hpp"

// `--assert` can name the figures in these tables. A getter gives nothing if it was not measured.
namespace infermeter {

/// Such a figure sums up the samples of any metric, in the metric's unit.
struct MetricFigure {
  std::string_view name;
  std::string_view field;  ///< Results and their `lower_bounds` call it this.
  std::optional<double> (*of)(const Metric&);
  bool central = false;  ///< It still holds where each sample is the average of many calls.
};

template <auto Field>
std::optional<double> field_of(const Metric& metric) {
  return metric.*Field;
}

inline constexpr std::array metric_figures{
    MetricFigure{"median", "median", field_of<&Metric::median>, true},
    MetricFigure{"mean", "mean", field_of<&Metric::mean>, true},
    MetricFigure{"std", "std", field_of<&Metric::std>},
    MetricFigure{"min", "min", field_of<&Metric::min>},
    MetricFigure{"max", "max", field_of<&Metric::max>},
    MetricFigure{"p50", "median", field_of<&Metric::median>, true},
    MetricFigure{"p90", "p90", field_of<&Metric::p90>},
    MetricFigure{"p95", "p95", field_of<&Metric::p95>},
    MetricFigure{"p99", "p99", field_of<&Metric::p99>},
};

/// Such a figure belongs to a whole row, and has no samples.
struct RowFigure {
  std::string_view name;
  Unit unit;
  std::optional<double> (*of)(const CaseResult&, const ContenderResult&);
  bool relative = false;  ///< It is taken against the baseline, which therefore has none.
  /// Only a figure that can be a lower bound has this.
  bool (*is_lower_bound)(const ContenderResult&) = nullptr;
};

template <auto Field>
std::optional<double> field_of(const CaseResult& /*result*/, const ContenderResult& row) {
  return row.*Field;
}

template <auto Field>
std::optional<double> memory_of(const CaseResult& /*result*/, const ContenderResult& row) {
  return row.memory.value_or(Memory{}).*Field;
}

inline std::optional<double> error_rate_of(const CaseResult& /*result*/,
                                           const ContenderResult& row) {
  if (!row.requests || row.requests->ok + row.requests->failed == 0) return std::nullopt;
  return failure_rate(row);
}

inline std::optional<double> speedup_of(const CaseResult& result, const ContenderResult& row) {
  const Comparison* comparison = comparison_for(result, row.name);
  return comparison != nullptr ? std::optional(comparison->speedup) : std::nullopt;
}

/// Where no rate meets the limits, a server carries none.
inline std::optional<double> found_capacity(const CaseResult& /*result*/,
                                            const ContenderResult& row) {
  if (!row.capacity) return std::nullopt;
  return row.capacity->limited_by == Ceiling::none_meets ? 0 : row.capacity->rate;
}

inline bool has_least_capacity(const ContenderResult& row) {
  return row.capacity && row.capacity->is_lower_bound();
}

inline constexpr std::array row_figures{
    RowFigure{"attainment", units::share, field_of<&ContenderResult::attainment>},
    RowFigure{"capacity", units::number, found_capacity, false, has_least_capacity},
    RowFigure{"error_rate", units::share, error_rate_of},
    RowFigure{"goodput", units::number, field_of<&ContenderResult::goodput>},
    RowFigure{"gpu_memory", units::bytes, memory_of<&Memory::gpu_peak_bytes>},
    RowFigure{"host_memory", units::bytes, memory_of<&Memory::host_peak_bytes>},
    RowFigure{"speedup", units::number, speedup_of, true},
    RowFigure{"throughput", units::number, field_of<&ContenderResult::throughput>},
    RowFigure{"tokens_per_second", units::number, field_of<&ContenderResult::tokens_per_second>},
};

}  // namespace infermeter
