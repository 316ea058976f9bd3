#pragma once

#include "measure/worker.hpp"

namespace infermeter {

/// A pace decides the size of a contender's turns.
struct Pace {
  Seconds turn_length{};
  bool pipelined = false;
  bool alone = false;  ///< Nobody else's turn cools its caches.
};

/// Sizes a turn for calls that take `call_time`. It is short, so that its neighbours meet the same
/// conditions. `jitter`, in [0, 1), varies the length from round to round; otherwise a call that is
/// slow every n-th time could always fall among the re-warm calls.
[[nodiscard]] TurnRequest size_turn(Seconds call_time, const Pace& pace, double jitter);

/// `limit` is for one call; this adds the time that the turn's other calls are expected to take.
[[nodiscard]] Limit turn_limit(Limit limit, const TurnRequest& request, Seconds call_time);

}  // namespace infermeter
