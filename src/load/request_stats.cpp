#include "load/request_stats.hpp"

#include <algorithm>

#include "load/capacity.hpp"
#include "stats/lower_bounds.hpp"

namespace infermeter::load {
namespace {

constexpr std::int64_t digests_kept = 1000;

std::optional<double> as_sample(Seconds time) { return time.count(); }
std::optional<double> as_sample(auto number) { return static_cast<double>(number); }
template <class Figure>
std::optional<double> as_sample(const std::optional<Figure>& figure) {
  return figure ? as_sample(*figure) : std::nullopt;
}

template <auto Field>
std::optional<double> sample_of(const Reply& reply) {
  return as_sample(reply.*Field);
}

struct ReplyMetric {
  const char* name;  ///< model/metrics.hpp has a row of this name.
  std::optional<double> (*of)(const Reply&);
  bool grows_while_waiting = false;  ///< An unfinished request gives a sample too.
};

/// A reply gives at most one sample of each of these. The latency must come first.
constexpr std::array reply_metrics{
    ReplyMetric{"latency", sample_of<&Reply::latency>, true},
    ReplyMetric{"ttft", sample_of<&Reply::ttft>, true},
    ReplyMetric{"tpot", sample_of<&Reply::tpot>},
    ReplyMetric{"server", sample_of<&Reply::server_time>},
};

std::vector<TurnFigures> figures_by_turn(std::span<const TurnStats> turns) {
  std::vector<TurnFigures> all;
  for (std::int64_t number = 1; const TurnStats& turn : turns) {
    TurnFigures figures{.turn = number++,
                        .count = turn.latency.count(),
                        .input_tokens = turn.input_tokens,
                        .cached_tokens = turn.cached_tokens};
    if (figures.count == 0) continue;
    figures.latency = Seconds{turn.latency.median()};
    if (turn.ttft.count() > 0) {
      const Metric ttft = turn.ttft.summarize();
      figures.ttft = Seconds{ttft.median};
      figures.ttft_p95 = Seconds{ttft.p95};
    }
    all.push_back(figures);
  }
  return all;
}

}  // namespace

// A reply of one token has no later ones to be slow; one that does not count its tokens cannot
// show that they were fast.
bool meets(const std::map<std::string, Seconds>& objectives, const Reply& reply) {
  return std::ranges::all_of(objectives, [&](const auto& objective) {
    const auto& [metric, limit] = objective;
    if (metric == "latency") return reply.latency <= limit;
    if (metric == "ttft") return reply.ttft.value_or(reply.latency) <= limit;
    return reply.output_tokens.has_value() && reply.tpot.value_or(Seconds{}) <= limit;
  });
}

RequestStats::RequestStats(Statistic statistic) : series(reply_metrics.size(), Series(statistic)) {}

std::vector<Round> RequestStats::judged_rounds(const Judging& judging) const {
  const auto* metric = std::ranges::find(reply_metrics, judging.metric, &ReplyMetric::name);
  if (metric == reply_metrics.end()) return judged_rate.rounds();
  return series[static_cast<std::size_t>(metric - reply_metrics.begin())].scored_rounds(
      judging.statistic);
}

void RequestStats::add(const RequestPlace& place, const Reply& reply, const LoadPlan& plan) {
  requests.wall_time += place.wall;
  requests.resent += place.resent ? 1 : 0;
  done += place.continues ? 0 : 1;
  end = std::max(end, place.number + 1);
  const bool good = reply.ok() && meets(plan.objectives, reply);
  steady += place.steady ? 1 : 0;
  steady_good += place.steady && good ? 1 : 0;
  if (place.rated) span += place.span;
  if (place.rated && plan.judges_a_rate()) {
    const bool counts = plan.judging.metric == "goodput" ? good : reply.ok();
    judged_rate.add(place.round, place.repeat, counts ? 1 : 0, place.span);
  }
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
  counted_prompts += reply.input_tokens ? 1 : 0;
  input_tokens += reply.input_tokens.value_or(0);
  output_tokens += reply.output_tokens.value_or(0);
  server_memory = std::max(server_memory, reply.server_memory);
  if (!reply.other_size.empty()) other_size = reply.other_size;
  if (reply.image_digest && place.number < digests_kept)
    image_digests[place.number] = *reply.image_digest;
  if (place.rated) {
    ++rated_ok;
    rated_good += good ? 1 : 0;
    rated_tokens += reply.output_tokens.value_or(0);
  }
  if (!place.steady) return;

  ++steady_ok;
  add_samples(place, reply);
  if (place.turn) add_turn(static_cast<std::size_t>(*place.turn), reply);
}

void RequestStats::add_turn(std::size_t turn, const Reply& reply) {
  if (turn >= turns.size()) turns.resize(turn + 1);
  TurnStats& own = turns[turn];
  own.latency.add(reply.latency.count());
  if (reply.ttft) own.ttft.add(reply.ttft->count());
  if (reply.input_tokens) own.input_tokens = own.input_tokens.value_or(0) + *reply.input_tokens;
  if (reply.cached_tokens) own.cached_tokens = own.cached_tokens.value_or(0) + *reply.cached_tokens;
}

void RequestStats::add_samples(const RequestPlace& place, const Reply& reply) {
  for (std::size_t i = 0; i < reply_metrics.size(); ++i) {
    if (reply.unfinished && !reply_metrics[i].grows_while_waiting) continue;
    if (const auto sample = reply_metrics[i].of(reply))
      series[i].add(place.round, place.repeat, *sample);
  }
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
  add_samples(place, reply);
  note("latency", reply.latency);
  if (!reply.ttft) return;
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
    const bool learned = plan.find_capacity ? requests.ok > 0 : steady_ok > 0;
    result.status = learned ? Status::ok : Status::failed;
    if (!learned) {
      result.cause = Cause::runtime;
      result.error = why_no_samples();
    }
  }
  if (plan.find_capacity && requests.ok > 0 && !trials.empty())
    result.capacity = capacity_of(trials, plan.attainment);
  result.server_metrics = server_metrics.summarize();
  if (steady_ok == 0) return result;

  for (std::size_t i = 0; i < reply_metrics.size(); ++i) {
    if (!series[i].rounds().empty())
      result.metrics[reply_metrics[i].name] = series[i].summarize(plan.judging.statistic);
  }
  if (gaps.count() > 0) result.metrics["chunk_gap"] = gaps.summarize();
  for (const auto& [name, least] : least_unfinished)
    mark_lower_bounds(result.metrics.at(name), least.count(), plan.judging.statistic);
  const auto per_second = [&](std::int64_t count) {
    return span > Seconds{} ? std::optional(static_cast<double>(count) / span.count())
                            : std::nullopt;
  };
  result.throughput = per_second(rated_ok);
  if (!plan.objectives.empty()) {
    result.goodput = per_second(rated_good);
    result.attainment = static_cast<double>(steady_good) / static_cast<double>(steady);
  }
  if (auto rate = judged_rate.summarize()) result.metrics[plan.judging.metric] = std::move(*rate);
  if (!turns.empty()) result.turns = figures_by_turn(turns);
  if (input_tokens > 0 && std::max(counted_replies, counted_prompts) == requests.ok)
    result.input_tokens = input_tokens;
  if (counted_replies == requests.ok) {
    result.cached_tokens = cached_tokens;
    result.output_tokens = output_tokens;
    result.tokens_per_second = per_second(rated_tokens);
  }
  if (server_memory)
    result.memory.emplace(result.memory.value_or(Memory{})).server_peak_bytes = server_memory;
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
    if (contender.steady_ok > 0 ||
        (!contender.trials.empty() && contender.requests.ok > 0 && !contender.gave_up()))
      found.push_back(&contender);
  }
  return found;
}

bool CaseStats::repeats_prompts(std::optional<std::int64_t> distinct) const {
  std::map<Value, std::int64_t> sent_to;
  for (const RequestStats* contender : measured())
    sent_to[contender->row.details.value_or(Params{})["url"]] += contender->done;
  return distinct &&
         std::ranges::any_of(sent_to, [&](auto& server) { return server.second > *distinct; });
}

}  // namespace infermeter::load
