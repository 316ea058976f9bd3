#pragma once

#include <optional>

#include "measure/turns.hpp"

namespace infermeter {

struct WarmupOutcome {
  Warmup summary;
  Seconds call_time{};
  /// So many calls will do for another process of the same contender. It is absent if the calls
  /// were not seen to settle.
  std::optional<std::int64_t> calls_enough;
};

struct WarmupRules {
  std::optional<std::int64_t> calls;  ///< Without it, warm-up lasts until calls stop speeding up.
  Seconds budget{};
  Pace pace;
  /// This limits the first few calls, in which runtimes still profile, tune and capture.
  Limit early_limit;
  Limit limit;
};

/// Warms up a worker that has made its first call, which took `first_call`.
[[nodiscard]] WarmupOutcome warm_up(Worker& worker, Seconds first_call, const WarmupRules& rules);

}  // namespace infermeter
