#pragma once

#include <functional>
#include <vector>

#include "app/observer.hpp"
#include "app/resolution.hpp"
#include "device/cores.hpp"
#include "measure/study.hpp"

namespace infermeter {

/// Measures with real workers and the real clock. Subclasses say what the contenders are given.
class ProcessBench : public Bench {
 public:
  /// `header` is the result without its cases.
  ProcessBench(std::vector<ResolvedContender> resolved, Result header, Observer& observer);

  /// Carries out `study` with the resolved contenders. After Ctrl-C the result is partial.
  [[nodiscard]] Result run(Study study, const std::vector<ContenderPlan>& contenders);

  Seconds now() override;
  std::unique_ptr<Worker> start(std::size_t contender) override;
  void review(std::span<const ModelInfo* const> models) override;
  std::optional<CoreTimes> core_times() override { return read_core_times(); }
  std::vector<int> cores() override { return like_cores(); }
  void report(const std::string& activity, std::optional<double> done) override;

 protected:
  /// Returns a contender's row as it is before anything is measured.
  [[nodiscard]] StudyContender study_contender(std::size_t index, const ContenderPlan& plan) const;
  [[nodiscard]] Result& header() { return header_; }
  /// Adds what only the subclass knows to a result that is about to be saved or returned.
  virtual void complete(Result& /*result*/) {}
  /// Marks a moment at which the result so far could be saved.
  virtual void checkpoint(const std::function<Result()>& so_far) { observer_.checkpoint(so_far); }
  [[nodiscard]] Observer& observer() const { return observer_; }

 private:
  std::vector<ResolvedContender> resolved_;
  Result header_;
  Observer& observer_;
  std::function<void()> checkpoint_;
};

}  // namespace infermeter
