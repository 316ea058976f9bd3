#include "load/tally.hpp"

#include <algorithm>

namespace infermeter::load {
namespace {

constexpr std::int64_t digests_kept = 1000;

std::optional<Seconds> time_per_token(const Reply& reply) {
  if (!reply.ttft || reply.output_tokens < 2) return std::nullopt;
  return (reply.latency - *reply.ttft) / (*reply.output_tokens - 1);
}

/// A reply of one token has no later ones to be slow; one that does not count its tokens cannot
/// show that they were fast.
bool meets(const std::map<std::string, Seconds>& objectives, const Reply& reply) {
  return std::ranges::all_of(objectives, [&](const auto& objective) {
    const auto& [metric, limit] = objective;
    if (metric == "latency") return reply.latency <= limit;
    if (metric == "ttft") return reply.ttft.value_or(reply.latency) <= limit;
    return reply.output_tokens.has_value() && time_per_token(reply).value_or(Seconds{}) <= limit;
  });
}

}  // namespace

void Tally::add(const Placing& placing, const Reply& reply, const LoadPlan& plan) {
  requests.wall_time += placing.wall;
  requests.resent += placing.resent ? 1 : 0;
  if (placing.steady) span += placing.span;
  if (!reply.ok()) {
    ++requests.failed;
    ++failures.try_emplace(reply.cause, FailureCount{reply.cause, 0, reply.message})
          .first->second.count;
    return;
  }
  ++requests.ok;
  requests.sum = requests.sum.value_or(Seconds{}) + reply.latency;
  requests.fastest = std::min(requests.fastest.value_or(reply.latency), reply.latency);
  requests.slowest = std::max(requests.slowest.value_or(reply.latency), reply.latency);
  counted_replies += reply.output_tokens ? 1 : 0;
  input_tokens += reply.input_tokens.value_or(0);
  output_tokens += reply.output_tokens.value_or(0);
  server_memory = std::max(server_memory, reply.server_memory);
  if (!reply.other_size.empty()) other_size = reply.other_size;
  if (reply.image_digest && placing.number < digests_kept)
    image_digests[placing.number] = *reply.image_digest;
  if (!placing.steady) return;

  ++steady_ok;
  steady_good += meets(plan.objectives, reply) ? 1 : 0;
  steady_tokens += reply.output_tokens.value_or(0);
  const auto record = [&](Series& series, std::optional<Seconds> sample) {
    if (sample) series.add(placing.round, placing.repeat, *sample);
  };
  record(latency, reply.latency);
  record(ttft, reply.ttft);
  record(tpot, time_per_token(reply));
  record(server, reply.server_time);
  for (const Seconds gap : reply.gaps) gaps.add(gap);
}

void Tally::give_up(const std::string& reason) {
  row.status = Status::failed;
  row.error = reason;
  row.cause = Cause::runtime;
}

ContenderResult Tally::summarize(const LoadPlan& plan, bool finished) const {
  ContenderResult result = row;
  Requests& counts = result.requests.emplace(requests);
  for (const auto& entry : failures) counts.failures.push_back(entry.second);
  std::ranges::stable_sort(counts.failures, std::greater{}, &FailureCount::count);
  if (finished && !gave_up()) {
    result.status = steady_ok > 0 ? Status::ok : Status::failed;
    if (steady_ok == 0) {
      result.cause = Cause::runtime;
      result.error = counts.failures.empty() ? "the time ran out before the load was steady"
                                             : fmt::format("{}: {}", counts.failures[0].cause,
                                                           counts.failures[0].message);
    }
  }
  if (steady_ok == 0) return result;

  for (const auto& [name, series] :
       {std::pair{"latency", &latency}, {"ttft", &ttft}, {"tpot", &tpot}, {"server", &server}}) {
    if (!series->rounds().empty()) result.metrics[name] = series->summarize(plan.judging.statistic);
  }
  if (gaps.count() > 0) result.metrics["chunk_gap"] = gaps.summarize();
  result.throughput = static_cast<double>(steady_ok) / span.count();
  if (!plan.objectives.empty()) result.goodput = static_cast<double>(steady_good) / span.count();
  if (counted_replies == requests.ok) {
    if (input_tokens > 0) result.input_tokens = input_tokens;
    result.output_tokens = output_tokens;
    result.tokens_per_second = static_cast<double>(steady_tokens) / span.count();
  }
  if (server_memory) result.memory.emplace().server_peak_bytes = server_memory;
  return result;
}

Seconds CaseTally::elapsed() const {
  Seconds total{};
  for (const Tally& side : sides) total += side.requests.wall_time;
  return total;
}

std::vector<const Tally*> CaseTally::measured() const {
  std::vector<const Tally*> found;
  for (const Tally& side : sides) {
    if (side.steady_ok > 0) found.push_back(&side);
  }
  return found;
}

}  // namespace infermeter::load
