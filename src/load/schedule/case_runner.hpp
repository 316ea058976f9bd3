#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/balanced_order.hpp"
#include "base/random.hpp"
#include "load/journal/load_state.hpp"
#include "load/schedule/request_list.hpp"

namespace infermeter::load {

/// What all cases of a run share.
struct LoadContext {
  const LoadPlan& plan;
  std::span<const Endpoint> endpoints;
  std::span<const std::string> prompts;  ///< Escaped; empty for `raw`.
  Client& client;
  LoadState& state;
  const Secrets& secrets;
  std::int64_t cores = 1;
  std::function<void(const RequestPlace&, const Reply&)> on_images;
  std::uint64_t salt = 0;  ///< For `RequestList`.

  /// For each contender; absent when only the clock ends a case.
  [[nodiscard]] std::optional<std::int64_t> requests() const;
};

/// Arranges one case's requests in blocks, and has the client send them.
class CaseRunner {
 public:
  CaseRunner(const LoadContext& context, std::size_t case_index);
  void run();

 private:
  /// One contender's block: its requests `first` to `first + count`, and the rounds that they fall
  /// in.
  struct BlockSpec {
    std::int64_t first = 0;
    std::int64_t count = 0;
    std::optional<Seconds> time_limit;
    std::int64_t round = 0;
    std::int64_t slices = 1;  ///< Rounds that it is cut into.
    std::int64_t repeat = 0;
    std::optional<Seconds> max_time;  ///< What is left for it of `--max-time`.
  };

  [[nodiscard]] Block block_for(const RequestList& list) const;
  Seconds warm_up(std::size_t contender);

  void run_whole();
  void run_counted(std::int64_t requests);
  void run_timed(Seconds limit);
  void run_round(const BlockSpec& spec);
  void run_block(std::size_t contender, const BlockSpec& spec);
  void send_and_record(const Block& block, const BlockSpec& spec);
  /// Says whether an outcome is a sample, and whether it counts for the rates.
  void classify(const RequestOutcome& outcome, const Block& block, RequestPlace& place) const;
  /// Whether the contender is to be given up after this reply.
  bool is_dead(std::size_t contender, const Reply& reply);
  void give_up(std::size_t contender, const std::string& reason);

  [[nodiscard]] std::vector<std::size_t> alive() const;
  [[nodiscard]] bool should_stop() const;
  [[nodiscard]] bool is_settled() const;

  const LoadContext& context_;
  const LoadPlan& plan_;
  std::size_t index_;
  const LoadCase& point_;
  CaseStats& stats_;
  const EarlierWork& earlier_;
  Random random_;
  BalancedOrder order_;
  Layout layout_;
  Seconds grace_{};  ///< Requests in flight at `--max-time` have this long to end.
  std::vector<std::int64_t> unanswered_;  ///< In a row, by contender.
};

}  // namespace infermeter::load
