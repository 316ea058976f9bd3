#pragma once

#include <functional>

#include "measure/study.hpp"
#include "stats/distribution.hpp"

namespace infermeter::ops {

[[nodiscard]] inline std::string soak_name(std::int64_t dim) {
  return "soak dim=" + std::to_string(dim);
}

/// Repeats the chain of operations on one device for a long time, and watches for changes.
class SoakRun {
 public:
  SoakRun(StudyContender study_contender, std::int64_t dim, Seconds duration,
          const Schedule& schedule, Statistic statistic = Statistic::median);

  /// `on_window` is called after each point of the timeline. A failure becomes the row's status.
  void run(Bench& bench, const std::function<void()>& on_window);
  /// Returns what is known so far.
  [[nodiscard]] CaseResult result() const;

 private:
  void soak(Bench& bench, const std::function<void()>& on_window);

  StudyContender entrant_;
  std::int64_t dim_;
  Seconds duration_;
  Schedule schedule_;
  Statistic statistic_;
  Series latency_;
  Seconds busy_{};
  std::int64_t passes_ = 0;
  TelemetryLog telemetry_;
  Soak soak_;
};

}  // namespace infermeter::ops
