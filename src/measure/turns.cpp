#include "measure/turns.hpp"

#include <algorithm>
#include <cmath>

namespace infermeter {
namespace {

using namespace std::chrono_literals;

/// Pipelined turns are longer, so that the one wait at the end is a small part of them.
constexpr double pipelined_stretch = 3;
constexpr double rewarm_share = 0.25;
/// Next to a call this slow, cold caches are too small a cost to spend a whole call on.
constexpr Seconds slow_call = 100ms;
constexpr double most_calls = 2000;

}  // namespace

TurnRequest size_turn(Seconds call_time, const Pace& pace, double jitter) {
  TurnRequest request;
  const bool outlasts_turn = call_time > pace.turn_length && !pace.pipelined;
  if (call_time >= slow_call || (pace.alone && outlasts_turn)) {
    request.calls = pace.pipelined ? 2 : 1;
    return request;
  }
  const double fitting = pace.turn_length / std::max(call_time, Seconds{1ns});
  const double calls =
      std::floor(pace.pipelined ? std::clamp(pipelined_stretch * fitting, 8.0, most_calls)
                                : std::clamp(fitting, 1.0, most_calls));
  request.calls = static_cast<std::int64_t>(calls + (jitter * std::max(2.0, calls / 2)));
  request.rewarm = static_cast<std::int64_t>(std::clamp(rewarm_share * fitting, 1.0, most_calls));
  return request;
}

Limit turn_limit(Limit limit, const TurnRequest& request, Seconds call_time) {
  limit.time += call_time * (request.rewarm + request.calls - 1) * 2;
  limit.time += request.idle * request.calls;
  return limit;
}

}  // namespace infermeter
