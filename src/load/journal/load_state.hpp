#pragma once

#include <algorithm>
#include <bitset>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "load/journal/journal.hpp"
#include "load/request_stats.hpp"

namespace infermeter::load {

/// A set of request numbers. Its memory follows how many they are, not how large.
class RequestNumbers {
 public:
  void add(std::int64_t number) {
    pages_[number / page].set(static_cast<std::size_t>(number % page));
    end_ = std::max(end_, number + 1);
  }
  [[nodiscard]] bool has(std::int64_t number) const {
    const auto found = pages_.find(number / page);
    return found != pages_.end() && found->second[static_cast<std::size_t>(number % page)];
  }
  /// Returns one more than the highest number.
  [[nodiscard]] std::int64_t end() const { return end_; }

 private:
  static constexpr std::int64_t page = 1024;

  std::map<std::int64_t, std::bitset<page>> pages_;
  std::int64_t end_ = 0;
};

/// What a case had already done when the run was resumed.
struct EarlierWork {
  std::vector<RequestNumbers> done;  ///< Each contender has its own set.
  std::int64_t next_round = 0;
  std::int64_t next_repeat = 0;
};

/// All that a run has learned. One thread measures and writes; others may read under `mutex`.
class LoadState {
 public:
  /// `rows` has one row for each contender.
  LoadState(const LoadPlan& load_plan, const std::vector<ContenderResult>& rows);

  /// Takes in an earlier journal and continues it. `models` are those that the servers offer now,
  /// where one was asked for. The failures with which a server died are left to be sent again;
  /// returns how many those are.
  std::int64_t resume(const std::string& path, std::span<const std::string> models);

  void set_layout(std::size_t case_index, const Layout& layout);
  void add(const RequestPlace& place, const Reply& reply);
  void add_trial(std::size_t case_index, std::size_t contender, const RateTrial& trial);
  void give_up(std::size_t case_index, std::size_t contender, const std::string& reason);
  [[nodiscard]] bool has_time_left(std::size_t case_index) const;
  /// Says whether a case may end early, by the rule in judge/stopping.hpp. It may be called after
  /// every round, since it counts its looks at a gate.
  [[nodiscard]] bool is_settled(std::size_t case_index);

  const LoadPlan& plan;
  std::vector<CaseStats> cases;
  std::vector<EarlierWork> earlier;
  std::unique_ptr<Journal> journal;
  std::string image_failure;  ///< It says why an image could not be saved.
  std::mutex mutex;

 private:
  void restore(const RequestPlace& place, const Reply& reply);
  void unpair_if_apart(std::size_t case_index);
};

}  // namespace infermeter::load
