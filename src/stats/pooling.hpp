#pragma once

#include <span>
#include <vector>

#include "model/result.hpp"

// These pool several runs of one contender. Every run weighs the same, however many samples it has,
// because what differs between runs does not shrink with their length.
namespace infermeter {

/// The result has one round for each run, in a repeat of its own. Percentiles are those of all
/// samples together; if a run has kept neither all its samples nor a histogram, they are the
/// medians of the runs' percentiles.
[[nodiscard]] Metric pool_metrics(std::span<const Metric* const> runs);

[[nodiscard]] Averages averages_of(const Metric& metric);
[[nodiscard]] Averages pool_averages(std::span<const Averages> runs);

/// Returns the rounds by which a metric can be judged, if any. A row that has only means gives one
/// for each run, which suit `Statistic::mean` alone.
[[nodiscard]] std::vector<Round> rounds_of(const ContenderResult& row, const std::string& name);

}  // namespace infermeter
