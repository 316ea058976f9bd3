#pragma once

#include <span>

#include "load/answers/answer_judge.hpp"
#include "load/journal/load_state.hpp"
#include "load/schedule/request_list.hpp"
#include "load/schedule/servers.hpp"

namespace infermeter::load {

/// What all cases of a run share.
struct LoadContext {
  const LoadPlan& plan;
  Workload& workload;
  Client& client;
  LoadState& state;
  const Secrets& secrets;
  std::int64_t cores = 1;
  std::uint64_t salt = 0;      ///< Every `RequestList` of the run gets it.
  Servers* servers = nullptr;  ///< It is null unless the program has started some.
  AnswerRules rules;

  /// Returns how many requests each contender gets, unless only the clock ends a case.
  [[nodiscard]] std::optional<std::int64_t> requests(std::size_t case_index) const {
    constexpr std::int64_t without_an_end = 100;
    // A time limit cuts a trace short, and does not repeat it.
    if (plan.requests || (plan.duration && plan.trace_file.empty())) return plan.requests;
    return workload.size(case_index).value_or(without_an_end);
  }
};

/// A block of a search for capacity has these in place of its case's layout.
struct TrialSpec {
  std::int64_t ramp = 0;
  bool gives_samples = false;
  /// It sees each outcome, and ends the block by returning false.
  std::function<bool(const RequestOutcome&)> watch;
};

/// One contender's block: its requests `first` to `first + count`, and the rounds that they fall
/// in.
struct BlockSpec {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::optional<Seconds> time_limit;
  std::int64_t round = 0;
  std::int64_t slices = 1;  ///< The block is cut into this many rounds.
  std::int64_t repeat = 0;
  std::optional<Seconds> max_time;  ///< This much of `--max-time` is left for it.
  std::int64_t start = 0;           ///< A server that we started is restarted when this changes.
  std::optional<TrialSpec> trial;
};

/// Has the client send `block`, and adds each outcome to its round. `unanswered` counts the
/// requests in a row that the contender has not answered; after too many, it is given up.
void send_and_record(const LoadContext& context, const Block& block, const BlockSpec& spec,
                     std::int64_t& unanswered);

}  // namespace infermeter::load
