#pragma once

#include <cstdint>
#include <functional>

#include "base/uncopyable.hpp"
#include "model/result.hpp"

namespace infermeter::load {

/// A stretch of time is given by the steady clock.
struct Stretch {
  Seconds from{};
  Seconds to{};
};

/// What the schedule needs of the servers that the program has started itself.
class Servers : public Interface {
 public:
  /// Says whether only one of them can be loaded at a time.
  [[nodiscard]] virtual bool run_alone() const = 0;
  /// Gives the contender a process for this repeat, and says whether that is a fresh one, which
  /// needs a warm-up. Throws if it cannot be started.
  virtual bool start_for(std::size_t contender, std::int64_t repeat) = 0;
  /// Runs `work`, and returns the mean power in watts of the GPUs that the contender's server uses,
  /// within the stretch that `work` returns. Throws if there is none to read.
  virtual double watts_within(std::size_t contender, const std::function<Stretch()>& work) = 0;
  /// Adds the time that the contender's server took to start, and its memory.
  virtual void describe(std::size_t contender, ContenderResult& row) = 0;
};

}  // namespace infermeter::load
