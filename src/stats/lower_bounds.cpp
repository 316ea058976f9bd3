#include "stats/lower_bounds.hpp"

#include <algorithm>
#include <cmath>

#include "base/spelling.hpp"
#include "stats/interval.hpp"

namespace infermeter {
namespace {

std::int64_t samples_below(const Metric& metric, double limit) {
  if (!metric.histogram)
    return std::ranges::count_if(metric.samples, [&](double one) { return one < limit; });
  const Histogram& histogram = *metric.histogram;
  std::int64_t count = 0;
  for (std::size_t i = 0; i < histogram.bins.size(); ++i) {
    if (std::pow(histogram.ratio, histogram.bins[i] + 1) <= limit) count += histogram.counts[i];
  }
  return count;
}

}  // namespace

void mark_lower_bounds(Metric& metric, double least, Statistic statistic) {
  std::vector<std::string>& figures = metric.lower_bounds.emplace(1, "mean");
  const auto settled = static_cast<double>(samples_below(metric, least));
  for (const auto& [name, share] : {std::pair{"min", 0.0},
                                    {"median", 0.5},
                                    {"p90", 0.9},
                                    {"p95", 0.95},
                                    {"p99", 0.99},
                                    {"max", 1.0}}) {
    // A percentile lies between two samples, and stays put only if the higher one does.
    if (std::ceil(share * static_cast<double>(metric.count - 1)) >= settled)
      figures.emplace_back(name);
  }
  metric.std.reset();
  set_interval(metric, statistic);
}

bool is_lower_bound(const Metric& metric, std::string_view figure) {
  return metric.lower_bounds && std::ranges::count(*metric.lower_bounds, figure) > 0;
}

bool is_lower_bound(const ContenderResult& row, const std::string& metric, Statistic statistic) {
  const Metric* found = row.metric(metric);
  return found != nullptr && is_lower_bound(*found, name_of(statistic));
}

}  // namespace infermeter
