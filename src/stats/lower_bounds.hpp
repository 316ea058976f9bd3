#pragma once

#include <string_view>

#include "model/result.hpp"

// Figures of a metric some of whose samples are only what an unfinished request had taken so far.
namespace infermeter {

/// Lists the figures that would grow with those samples, the smallest of which is `least`, and
/// takes away the ones that could move either way.
void mark_lower_bounds(Metric& metric, double least, Statistic statistic);

/// `figure` is a field's name, such as "p95".
[[nodiscard]] bool is_lower_bound(const Metric& metric, std::string_view figure);
/// The same for the row's metric of that name, if it has one, and the figure that verdicts rest on.
[[nodiscard]] bool is_lower_bound(const ContenderResult& row, const std::string& metric,
                                  Statistic statistic);

}  // namespace infermeter
