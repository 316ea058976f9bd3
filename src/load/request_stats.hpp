#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "load/client.hpp"
#include "load/schedule/layout.hpp"
#include "model/result.hpp"
#include "plan/load_plan.hpp"
#include "stats/distribution.hpp"
#include "stats/growth.hpp"

namespace infermeter::load {

/// Where a request stands in the run. With its reply, this is all that a result is made from.
struct RequestPlace {
  std::size_t case_index = 0;
  std::size_t contender = 0;
  std::int64_t number = 0;  ///< Among its contender's requests; it picks the prompt.
  std::int64_t round = 0;
  std::int64_t repeat = 0;
  bool steady = true;  ///< It is a sample of the latencies.
  bool rated = true;   ///< It counts for the throughput.
  bool resent = false;
  Seconds wall{};  ///< Its share of the contender's wall time.
  Seconds span{};  ///< Its share of the time over which throughput is taken.
};

/// One contender's requests in one case, in bounded memory.
struct RequestStats {
  ContenderResult row;
  Requests requests;
  std::map<std::string, FailureCount> failures;
  Series latency, ttft, tpot, server;
  Distribution gaps;

  Seconds span{};
  std::int64_t steady_ok = 0;
  std::int64_t rated_ok = 0;
  std::int64_t rated_good = 0;
  std::int64_t rated_tokens = 0;
  /// For each metric, the least sample that is only what an unfinished request had taken so far.
  std::map<std::string, Seconds> least_unfinished;
  std::int64_t input_tokens = 0;
  std::optional<std::int64_t> cached_tokens;
  std::int64_t output_tokens = 0;
  std::int64_t counted_replies = 0;  ///< That said how many tokens they hold.
  std::optional<std::int64_t> server_memory;
  std::string other_size;
  std::map<std::int64_t, std::int64_t> image_digests;  ///< Of the first requests, by number.

  // Of this process only, since they serve warnings and no figure.
  CpuUse cpu_use;
  Seconds lag{};
  std::array<Distribution, 2> halves;  ///< At a fixed rate: the latency early and late in a block.
  Growth growth;  ///< At a fixed rate: the latency against the time of sending.
  bool warm_up_cut_off = false;

  [[nodiscard]] bool gave_up() const { return row.status == Status::failed; }
  [[nodiscard]] std::int64_t sent() const {
    return requests.ok + requests.failed + requests.unfinished.value_or(0);
  }
  void add(const RequestPlace& place, const Reply& reply, const LoadPlan& plan);
  void give_up(const std::string& reason);
  [[nodiscard]] ContenderResult summarize(const LoadPlan& plan, bool finished) const;

 private:
  void add_unfinished(const RequestPlace& place, const Reply& reply);
  [[nodiscard]] std::string why_no_samples() const;
};

struct CaseStats {
  std::vector<RequestStats> contenders;
  std::optional<Layout> layout;
  std::int64_t threads = 1;
  bool finished = false;

  [[nodiscard]] bool paired() const { return !layout || layout->paired; }
  [[nodiscard]] Seconds elapsed() const;
  /// The contenders that have a latency. The first is the baseline.
  [[nodiscard]] std::vector<const RequestStats*> measured() const;
};

}  // namespace infermeter::load
