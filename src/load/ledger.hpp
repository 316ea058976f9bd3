#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "load/journal.hpp"
#include "load/tally.hpp"

namespace infermeter::load {

/// What a case had already done when the run was resumed.
struct EarlierWork {
  std::vector<std::vector<bool>> done;  ///< By side and request number.
  std::int64_t next_round = 0;
  std::int64_t next_repeat = 0;

  [[nodiscard]] bool has(std::size_t side, std::int64_t number) const {
    return number < std::ssize(done[side]) && done[side][static_cast<std::size_t>(number)];
  }
};

/// All that a run has learned. One thread measures and writes; others may read under `mutex`.
class Ledger {
 public:
  /// `rows` has one row for each side.
  Ledger(const LoadPlan& load_plan, const std::vector<ContenderResult>& rows);

  /// Takes in an earlier journal and continues it. `models` are those that the servers offer now,
  /// where one was asked for. The failures with which a server died are left to be sent again;
  /// returns how many those are.
  std::int64_t resume(const std::string& path, std::span<const std::string> models);

  void set_layout(std::size_t case_index, const Layout& layout);
  void add(const Placing& placing, const Reply& reply);

  const LoadPlan& plan;
  std::vector<CaseTally> cases;
  std::vector<EarlierWork> earlier;
  std::unique_ptr<Journal> journal;
  std::mutex mutex;

 private:
  void restore(const Placing& placing, const Reply& reply);
  [[nodiscard]] bool has_time_left(std::size_t case_index) const;
  void unpair_if_apart(std::size_t case_index);
};

}  // namespace infermeter::load
