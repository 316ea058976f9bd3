#pragma once

#include <vector>

#include "base/balanced_order.hpp"
#include "base/random.hpp"
#include "load/schedule/block_sender.hpp"

namespace infermeter::load {

/// Arranges one case's requests in blocks, and has the client send them.
class CaseRunner {
 public:
  CaseRunner(const LoadContext& context, std::size_t case_index);
  void run();

 private:
  void run_at_a_fixed_load();
  [[nodiscard]] std::int64_t starts() const;
  [[nodiscard]] Seconds conversation_time(Seconds latency) const;

  void run_whole();
  void run_counted(std::int64_t requests);
  void run_timed(Seconds limit);
  void run_round(const BlockSpec& spec);
  void run_block(std::size_t contender, const BlockSpec& spec);

  [[nodiscard]] bool is_alive(std::size_t contender) const;
  [[nodiscard]] std::vector<std::size_t> alive() const;

  const LoadContext& context_;
  const LoadPlan& plan_;
  LoadState& state_;
  std::size_t index_;
  const LoadCase& case_;
  CaseStats& stats_;
  const EarlierWork& earlier_;
  Random random_;
  BalancedOrder order_;
  Layout layout_;
  Seconds grace_{};  ///< Requests in flight at `--max-time` have this long to end.
  BlockSender sender_;
  std::vector<bool> cut_off_;  ///< A contender with unfinished requests gets no more.
};

}  // namespace infermeter::load
