#include "stats/rates.hpp"

#include "stats/distribution.hpp"
#include "stats/interval.hpp"

namespace infermeter {

void RateSeries::add(std::int64_t index, std::int64_t repeat, std::int64_t events, Seconds time) {
  // Replies that end at one moment add no time, and so can open no round.
  if (rounds_.empty() || (rounds_.back().index != index && time > Seconds{}))
    rounds_.push_back({.index = index, .repeat = repeat});
  rounds_.back().count += events;
  rounds_.back().time = rounds_.back().time.value_or(Seconds{}) + time;
}

std::vector<Round> RateSeries::rounds() const {
  std::vector<Round> rounds;
  for (Round round : rounds_) {
    const Seconds time = round.time.value_or(Seconds{});
    if (time <= Seconds{}) continue;
    round.median = round.mean = static_cast<double>(round.count) / time.count();
    rounds.push_back(round);
  }
  return rounds;
}

std::optional<Metric> RateSeries::summarize() const {
  std::vector<Round> timed = rounds();
  if (timed.empty()) return std::nullopt;
  Distribution rates;
  double events = 0;
  double time = 0;
  for (const Round& round : timed) {
    rates.add(round.mean);
    events += static_cast<double>(round.count);
    time += round.weight();
  }
  Metric metric = rates.summarize();
  metric.mean = events / time;
  metric.rounds = std::move(timed);
  if (events > 0) set_interval(metric, Statistic::mean);
  return metric;
}

}  // namespace infermeter
