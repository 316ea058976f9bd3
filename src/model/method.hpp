#pragma once

#include <cstdint>
#include <optional>

#include "base/spelling.hpp"

// A plan makes these choices of method, and a result records them.
namespace infermeter {

/// A verdict needs at least this many rounds.
inline constexpr std::int64_t least_rounds = 10;

enum class Timing : std::uint8_t { compute, end_to_end, pipelined };
constexpr auto spellings(Timing /*tag*/) {
  return std::array{"compute", "end-to-end", "pipelined"};
}

enum class Statistic : std::uint8_t { median, mean, p90, p95, p99 };
constexpr auto spellings(Statistic /*tag*/) {
  return std::array{"median", "mean", "p90", "p95", "p99"};
}

/// Returns the share of the samples that lie below a statistic of the tail, and otherwise nothing.
constexpr std::optional<double> percentile_of(Statistic statistic) {
  if (statistic == Statistic::p90) return 0.9;
  if (statistic == Statistic::p95) return 0.95;
  return statistic == Statistic::p99 ? std::optional(0.99) : std::nullopt;
}

enum class CaseKind : std::uint8_t { run, ops, soak, load, compare };
constexpr auto spellings(CaseKind /*tag*/) {
  return std::array{"run", "ops", "soak", "load", "compare"};
}

}  // namespace infermeter
