#pragma once

#include <string_view>

#include "model/result.hpp"

// An unfinished request gives a sample of what it had taken so far, so some figures are too low.
namespace infermeter {

/// Lists the figures that would grow with those samples, the smallest of which is `least`, and
/// takes away the ones that could move either way.
void mark_lower_bounds(Metric& metric, double least, Statistic statistic);

/// `figure` is a field's name, such as "p95".
[[nodiscard]] bool is_lower_bound(const Metric& metric, std::string_view figure);
/// Asks the same of the row's metric of that name, and of the figure that verdicts rest on.
[[nodiscard]] bool is_lower_bound(const ContenderResult& row, const std::string& metric,
                                  Statistic statistic);

}  // namespace infermeter
