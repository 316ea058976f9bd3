#pragma once

#include "app/observer.hpp"
#include "cluster/cluster.hpp"
#include "ops/ranks.hpp"

namespace infermeter {

/// Does one rank's part in running `ops` with others. The leader collects what all have measured.
class OpsRank {
 public:
  /// Meets the other ranks. Only the leader's observer hears anything.
  OpsRank(Cluster& cluster, Observer& observer);

  /// These count only the ranks on this machine.
  [[nodiscard]] int local_rank() const { return local_rank_; }
  [[nodiscard]] int local_size() const { return local_size_; }

  /// `header` is this rank's result without cases. All ranks must have the same `job`.
  void begin(const Result& header, const std::string& job);
  void await_others() { cluster_.confer({}); }
  [[nodiscard]] bool any(bool own);
  void share(const CaseResult& result);
  /// Saves the leader's own soak as it goes.
  void keep_soak(const std::function<Result()>& so_far);
  /// Gives the leader the whole result or, after an interruption, the cases that had been shared.
  [[nodiscard]] Result finish(const Result& own);

 private:
  void collect(const Result& own);
  void gather_soaks(const Result& own);

  Cluster& cluster_;
  Observer& observer_;
  int local_rank_ = 0;
  int local_size_ = 1;
  std::vector<ops::RankResult> ranks_;
};

}  // namespace infermeter
