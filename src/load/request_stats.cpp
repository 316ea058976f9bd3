#include "load/request_stats.hpp"

#include <algorithm>

#include "stats/lower_bounds.hpp"

namespace infermeter::load {
namespace {

constexpr std::int64_t digests_kept = 1000;

/// A reply of one token has no later ones to be slow; one that does not count its tokens cannot
/// show that they were fast.
bool meets(const std::map<std::string, Seconds>& objectives, const Reply& reply) {
  return std::ranges::all_of(objectives, [&](const auto& objective) {
    const auto& [metric, limit] = objective;
    if (metric == "latency") return reply.latency <= limit;
    if (metric == "ttft") return reply.ttft.value_or(reply.latency) <= limit;
    return reply.output_tokens.has_value() && reply.tpot.value_or(Seconds{}) <= limit;
  });
}

}  // namespace

void RequestStats::add(const RequestPlace& place, const Reply& reply, const LoadPlan& plan) {
  requests.wall_time += place.wall;
  requests.resent += place.resent ? 1 : 0;
  if (place.rated) span += place.span;
  if (reply.unfinished) return add_unfinished(place, reply);
  if (!reply.ok()) {
    ++requests.failed;
    ++failures.try_emplace(reply.cause, FailureCount{reply.cause, 0, reply.message})
          .first->second.count;
    return;
  }
  ++requests.ok;
  if (reply.suspended) {
    requests.suspended = requests.suspended.value_or(0) + 1;
  } else {
    requests.sum = requests.sum.value_or(Seconds{}) + reply.latency;
    requests.fastest = std::min(requests.fastest.value_or(reply.latency), reply.latency);
    requests.slowest = std::max(requests.slowest.value_or(reply.latency), reply.latency);
  }
  if (reply.cached_tokens) cached_tokens = cached_tokens.value_or(0) + *reply.cached_tokens;
  counted_replies += reply.output_tokens ? 1 : 0;
  input_tokens += reply.input_tokens.value_or(0);
  output_tokens += reply.output_tokens.value_or(0);
  server_memory = std::max(server_memory, reply.server_memory);
  if (!reply.other_size.empty()) other_size = reply.other_size;
  if (reply.image_digest && place.number < digests_kept)
    image_digests[place.number] = *reply.image_digest;
  if (place.rated) {
    ++rated_ok;
    rated_good += meets(plan.objectives, reply) ? 1 : 0;
    rated_tokens += reply.output_tokens.value_or(0);
  }
  if (!place.steady) return;

  ++steady_ok;
  const auto record = [&](Series& series, std::optional<Seconds> sample) {
    if (sample) series.add(place.round, place.repeat, sample->count());
  };
  record(latency, reply.latency);
  record(ttft, reply.ttft);
  record(tpot, reply.tpot);
  record(server, reply.server_time);
  for (const Seconds gap : reply.gaps) gaps.add(gap.count());
}

/// Leaving these out would leave out the slowest, so each is a sample of what it had taken so far.
void RequestStats::add_unfinished(const RequestPlace& place, const Reply& reply) {
  requests.unfinished = requests.unfinished.value_or(0) + 1;
  if (!place.steady) return;
  const auto note = [&](const char* metric, Seconds so_far) {
    Seconds& least = least_unfinished.try_emplace(metric, so_far).first->second;
    least = std::min(least, so_far);
  };
  latency.add(place.round, place.repeat, reply.latency.count());
  note("latency", reply.latency);
  if (!reply.ttft) return;
  ttft.add(place.round, place.repeat, reply.ttft->count());
  for (const Seconds gap : reply.gaps) gaps.add(gap.count());
  reply.gaps.empty() ? note("ttft", *reply.ttft) : note("chunk_gap", reply.gaps.back());
}

std::string RequestStats::why_no_samples() const {
  if (!failures.empty()) {
    const FailureCount& commonest =
        std::ranges::max_element(failures, {}, [](auto& one) { return one.second.count; })->second;
    return fmt::format("{}: {}", commonest.cause, commonest.message);
  }
  if (requests.unfinished) return "no reply that could be a sample ended within --max-time";
  if (requests.suspended) return "the client was suspended during every request";
  return "the time ran out before the load was steady";
}

void RequestStats::give_up(const std::string& reason) {
  row.status = Status::failed;
  row.error = reason;
  row.cause = Cause::runtime;
}

ContenderResult RequestStats::summarize(const LoadPlan& plan, bool finished) const {
  ContenderResult result = row;
  Requests& counts = result.requests.emplace(requests);
  for (const auto& entry : failures) counts.failures.push_back(entry.second);
  std::ranges::stable_sort(counts.failures, std::greater{}, &FailureCount::count);
  if (finished && !gave_up()) {
    result.status = steady_ok > 0 ? Status::ok : Status::failed;
    if (steady_ok == 0) {
      result.cause = Cause::runtime;
      result.error = why_no_samples();
    }
  }
  if (steady_ok == 0) return result;

  for (const auto& [name, series] :
       {std::pair{"latency", &latency}, {"ttft", &ttft}, {"tpot", &tpot}, {"server", &server}}) {
    if (!series->rounds().empty()) result.metrics[name] = series->summarize(plan.judging.statistic);
  }
  if (gaps.count() > 0) result.metrics["chunk_gap"] = gaps.summarize();
  for (const auto& [name, least] : least_unfinished)
    mark_lower_bounds(result.metrics.at(name), least.count(), plan.judging.statistic);
  const auto per_second = [&](std::int64_t count) {
    return span > Seconds{} ? std::optional(static_cast<double>(count) / span.count())
                            : std::nullopt;
  };
  result.throughput = per_second(rated_ok);
  if (!plan.objectives.empty()) result.goodput = per_second(rated_good);
  if (counted_replies == requests.ok) {
    if (input_tokens > 0) result.input_tokens = input_tokens;
    result.cached_tokens = cached_tokens;
    result.output_tokens = output_tokens;
    result.tokens_per_second = per_second(rated_tokens);
  }
  if (server_memory) result.memory.emplace().server_peak_bytes = server_memory;
  return result;
}

Seconds CaseStats::elapsed() const {
  Seconds total{};
  for (const RequestStats& contender : contenders) total += contender.requests.wall_time;
  return total;
}

std::vector<const RequestStats*> CaseStats::measured() const {
  std::vector<const RequestStats*> found;
  for (const RequestStats& contender : contenders) {
    if (contender.steady_ok > 0) found.push_back(&contender);
  }
  return found;
}

}  // namespace infermeter::load
