#pragma once

#include <map>
#include <optional>
#include <vector>

#include "measure/worker.hpp"

namespace infermeter {

/// Keeps account of what else used the machine while one case was timed, turn by turn.
class HostLog {
 public:
  /// Starts the accounts of a new set of workers, just before their first round.
  void begin_repeat(Seconds now, const std::optional<CoreTimes>& times);
  /// Adds the turn that has just ended.
  void add_turn(std::size_t contender, const Contention& turn, Seconds now,
                  const std::optional<CoreTimes>& times);
  /// Ends a round, and says whether it lost far more than rounds usually do on this host. The rule
  /// never sees whose turn suffered, nor how long a call took.
  [[nodiscard]] bool end_round();

  [[nodiscard]] std::optional<HostLoad> load() const;
  [[nodiscard]] std::optional<Interference> interference(std::size_t contender) const;
  /// Says whether anything else has been seen to use the cores. If not, only a contender's own
  /// threads can have held it up, and that is a part of its time.
  [[nodiscard]] bool has_others() const;
  /// Says whether the load is enough to change what is measured.
  [[nodiscard]] bool is_busy() const;

 private:
  std::map<std::size_t, Contention> totals_;
  std::map<std::size_t, Seconds> process_times_;  ///< These are the present workers' last readings.
  std::optional<CoreTimes> last_times_;
  Seconds last_moment_{};
  Seconds span_{};
  CoreTimes spent_;
  double lost_in_round_ = 0;
  std::vector<double> lost_in_rounds_;  ///< It is sorted.
};

}  // namespace infermeter
