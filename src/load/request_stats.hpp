#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "judge/agreement.hpp"
#include "judge/stopping.hpp"
#include "load/client.hpp"
#include "load/request_lengths.hpp"
#include "load/schedule/layout.hpp"
#include "load/server_metrics.hpp"
#include "model/result.hpp"
#include "plan/load_plan.hpp"
#include "stats/distribution.hpp"
#include "stats/growth.hpp"
#include "stats/rates.hpp"

namespace infermeter::load {

/// A result is made from nothing but each request's place in the run and its reply.
struct RequestPlace {
  std::size_t case_index = 0;
  std::size_t contender = 0;
  std::int64_t number = 0;  ///< It counts the contender's requests, and picks the prompt.
  std::int64_t round = 0;
  std::int64_t repeat = 0;
  bool steady = true;  ///< It is a sample of the latencies.
  bool rated = true;   ///< It counts for the throughput.
  bool resent = false;
  Seconds wall{};  ///< It adds this to the contender's wall time.
  Seconds span{};  ///< It adds this to the time over which throughput is taken.
  /// This is its place in a conversation, from 0. A request that is alone has none.
  std::optional<std::int64_t> turn;
  bool continues = false;  ///< A later turn of the conversation follows it.
};

/// Says whether a reply that has succeeded is within every limit.
[[nodiscard]] bool meets(const std::map<std::string, Seconds>& objectives, const Reply& reply);

/// Sums up the requests that have one place in their conversations.
struct TurnStats {
  Distribution latency;
  Distribution ttft;
  std::optional<std::int64_t> input_tokens;
  std::optional<std::int64_t> cached_tokens;
};

/// Sums up one contender's requests in one case, in bounded memory.
struct RequestStats {
  explicit RequestStats(Statistic statistic);

  ContenderResult row;
  Requests requests;
  std::map<std::string, FailureCount> failures;
  std::vector<Series> series;  ///< Each row of `reply_metrics` in request_stats.cpp has one.
  Distribution gaps;
  RateSeries judged_rate;  ///< It is filled only if throughput or goodput is judged.
  std::vector<TurnStats> turns;
  std::vector<RateTrial> trials;  ///< These are the blocks of a search for capacity.
  /// So many of the workload's requests have ended, where a conversation counts once.
  std::int64_t done = 0;
  /// This is the number after the highest that has ended. A block that ends early leaves a gap.
  std::int64_t end = 0;

  Seconds span{};
  std::int64_t steady = 0;
  std::int64_t steady_ok = 0;
  std::int64_t steady_good = 0;
  std::int64_t rated_ok = 0;
  std::int64_t rated_good = 0;
  std::int64_t rated_tokens = 0;
  /// This holds each metric's least sample that is only what an unfinished request had taken.
  std::map<std::string, Seconds> least_unfinished;
  std::int64_t input_tokens = 0;
  std::optional<std::int64_t> cached_tokens;
  std::int64_t output_tokens = 0;
  std::int64_t counted_replies = 0;  ///< These said how many tokens they hold.
  std::int64_t counted_prompts = 0;  ///< These said how many their prompts held.
  std::optional<std::int64_t> server_memory;
  std::string other_size;
  /// This maps the numbers of the first requests to the digests of their images.
  std::map<std::int64_t, std::int64_t> image_digests;

  // A resumed run starts these afresh, since they serve warnings and no figure.
  CpuUse cpu_use;
  Seconds lag{};
  std::array<Distribution, 2> halves;  ///< A fixed rate's blocks are cut into early and late.
  Growth growth;  ///< At a fixed rate, it fits the latency to the time of sending.
  bool warm_up_cut_off = false;
  LengthCheck input_lengths;
  LengthCheck output_lengths;
  ServerMetricsLog server_metrics;
  std::optional<std::string> why_no_energy;

  [[nodiscard]] bool gave_up() const { return row.status == Status::failed; }
  [[nodiscard]] std::int64_t sent() const {
    return requests.ok + requests.failed + requests.unfinished.value_or(0);
  }
  [[nodiscard]] std::vector<Round> judged_rounds(const Judging& judging) const;
  void add(const RequestPlace& place, const Reply& reply, const LoadPlan& plan);
  void give_up(const std::string& reason);
  [[nodiscard]] ContenderResult summarize(const LoadPlan& plan, bool finished) const;

 private:
  void add_samples(const RequestPlace& place, const Reply& reply);
  void add_turn(std::size_t turn, const Reply& reply);
  void add_unfinished(const RequestPlace& place, const Reply& reply);
  [[nodiscard]] std::string why_no_samples() const;
};

struct CaseStats {
  std::vector<RequestStats> contenders;
  std::optional<Layout> layout;
  std::int64_t threads = 1;
  bool finished = false;
  LookSchedule gate_looks;
  std::map<std::size_t, OutputCheck> outputs;  ///< The key is the contender's index.

  [[nodiscard]] bool paired() const { return !layout || layout->paired; }
  [[nodiscard]] std::size_t index_of(const RequestStats& contender) const {
    return static_cast<std::size_t>(&contender - contenders.data());
  }
  [[nodiscard]] Seconds elapsed() const;
  /// Returns the contenders that have a latency, or have been searched. The first is the baseline.
  [[nodiscard]] std::vector<const RequestStats*> measured() const;
  /// Says whether some server got more requests than the `distinct` that the workload has, if it
  /// has an end.
  [[nodiscard]] bool repeats_prompts(std::optional<std::int64_t> distinct) const;
};

/// Returns the figures, verdicts and warnings of one case. A server that gets more requests than
/// `distinct` sees some twice.
[[nodiscard]] CaseResult case_result(const LoadPlan& plan, const LoadCase& point,
                                     const CaseStats& stats, std::optional<std::int64_t> distinct);

}  // namespace infermeter::load
