#pragma once

#include <chrono>
#include <vector>

#include "load/schedule/block_recorder.hpp"

namespace infermeter::load {

/// Sends one case's blocks, with all that goes around them: the start of a server, its warm-up,
/// and the reading of its metrics.
class BlockSender {
 public:
  BlockSender(const LoadContext& context, std::size_t case_index);

  /// Returns a block for `list`, which must outlive it, with the case's connections and threads.
  [[nodiscard]] Block block_for(const RequestList& list) const;
  /// Returns the longest latency, which is what a full queue costs. Failures here are not counted,
  /// but a server that never answers is given up.
  Seconds warm_up(std::size_t contender);
  /// Waits for one more request, and so for whatever the server still had in its queue.
  void drain(std::size_t contender);
  void send(const Block& block, const BlockSpec& spec);
  /// Adds what is known of the servers that were started to the case's rows.
  void describe_servers();

 private:
  Seconds send_uncounted(std::size_t contender, std::optional<std::int64_t> count);
  /// Says whether the contender has a server that is started and warm.
  bool start_server(std::size_t contender, std::int64_t repeat);
  [[nodiscard]] std::optional<MetricsReading> read_metrics(std::size_t contender);

  const LoadContext& context_;
  const LoadPlan& plan_;
  std::size_t index_;
  const LoadCase& case_;
  CaseStats& stats_;
  std::vector<std::int64_t> unanswered_;  ///< It counts, by contender, the silences in a row.
  std::vector<bool> has_metrics_;
  std::vector<Seconds> reading_metrics_;  ///< So much time has gone into that, by contender.
};

}  // namespace infermeter::load
