#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "model/tensor.hpp"

namespace infermeter {

/// A trial is one call outside the timed rounds, whose outputs are read.
struct TrialRequest {
  /// Without these, the call gets the inputs that the worker has.
  std::optional<std::vector<Tensor>> inputs;
  bool inputs_stay = false;  ///< Otherwise the worker's own inputs return afterwards.
  bool may_refuse = false;   ///< A call that raises an error does not fail the contender.
  bool new_buffers = false;
  bool poison = false;
  bool seed = true;
  bool call = true;  ///< Without it, the trial only delivers inputs.
  /// With this seed, the trial makes no call, and its outputs are a new draw of the examples.
  std::optional<std::uint64_t> draw;
  /// So many calls on the worker's own inputs come first, as in a turn. One more is then timed
  /// just as the trial's is, after its inputs have been written anew.
  std::int64_t calls_before = 0;
  bool restore = false;  ///< The contender is known to change its inputs.
};

struct Trial {
  std::vector<Tensor> outputs;
  std::optional<std::string> refusal;  ///< The call raised this error.
  Seconds latency{};
  // `calls_before` gives these: the time of that one more call, and the median of those before it.
  std::optional<Seconds> seen_latency;
  std::optional<Seconds> steady_latency;
  std::vector<std::string> changed_inputs;
};

}  // namespace infermeter
