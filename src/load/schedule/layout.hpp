#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "plan/load_plan.hpp"

namespace infermeter::load {

/// This stands for the count of requests where only the clock ends a case.
inline constexpr std::int64_t endless = std::numeric_limits<std::int64_t>::max() / 64;
/// A block has at least this many times the requests in flight, so that most of it is steady.
inline constexpr std::int64_t block_depth = 10;
inline constexpr std::int64_t most_blocks = 100;

/// Returns a count that is at least 1, and small enough to compute with.
[[nodiscard]] inline std::int64_t to_count(double value) {
  return static_cast<std::int64_t>(std::clamp(value, 1.0, 1e15));
}

/// How a case's requests were arranged.
struct Layout {
  std::int64_t in_flight = 1;
  std::int64_t blocks = 1;  ///< Each contender has this many. With one, they do not alternate.
  bool trims = false;       ///< Ramp and drain are left out of the steady figures.
  bool paired = true;

  /// Returns how many requests at each end of a block are its ramp and its drain.
  [[nodiscard]] std::int64_t edge() const { return trims ? in_flight : 0; }
};

/// Each server is started so many times, and may have to be the only one that is loaded.
struct Restarts {
  std::int64_t starts = 1;
  bool alone = false;
};

/// `requests` are for each of the `contenders`, and `latency` is the longest of their warm-up.
[[nodiscard]] Layout choose_layout(const LoadPlan& plan, const LoadCase& load_case,
                                   std::optional<std::int64_t> requests, std::int64_t contenders,
                                   Seconds latency, Restarts restarts);

}  // namespace infermeter::load
