#include "measure/check/unseen_times.hpp"

#include <algorithm>

#include "stats/distribution.hpp"

namespace infermeter {
namespace {

/// If both kinds of call take equally long, all of so many unseen ones lie above the median of the
/// seen ones about once in a thousand times, even before any margin.
constexpr std::size_t most_pairs = 16;
constexpr std::size_t pairs_for_a_plain_case = 6;
constexpr double plain_penalty = 8;
/// From here on a penalty costs any verdict that it favours, even if some of the win remains.
constexpr double large_penalty = 2;
/// New values may cost a few misses of caches and branch predictors, in seconds.
constexpr double cost_of_new_values = 5e-6;
/// A pause cools the caches and lets threads and clocks go idle, so it is allowed far more.
constexpr double cost_of_a_pause = 200e-6;
constexpr double least_pause_penalty = 4;
constexpr double plain_pause_penalty = 100;

}  // namespace

double UnseenTimes::penalty_that_matters(double speedup) {
  return speedup > 1 ? std::clamp(speedup, least_penalty, large_penalty) : large_penalty;
}

void UnseenTimes::add(const Trial& trial) {
  if (trial.refusal) return;
  unseen_.push_back(trial.latency.count());
  if (!trial.seen_latency || !trial.steady_latency) return;
  seen_.push_back(trial.seen_latency->count());
  steady_.push_back(trial.steady_latency->count());
}

Seconds UnseenTimes::fastest_unseen() const {
  return Seconds{unseen_.empty() ? 0 : std::ranges::min(unseen_)};
}

bool UnseenTimes::exceeds(Seconds timed, double bar) const {
  return fastest_unseen().count() - cost_of_new_values >= bar * timed.count();
}

double UnseenTimes::penalty() const {
  if (seen_.empty()) return 1;
  return std::max(1.0, (fastest_unseen().count() - cost_of_new_values) / median_of(seen_));
}

double UnseenTimes::penalty_after_pause() const {
  if (seen_.empty()) return 1;
  const double steady = median_of(steady_);
  const double least = (least_pause_penalty * steady) + cost_of_a_pause;
  return fastest_unseen().count() > least ? fastest_unseen().count() / steady : 1;
}

bool UnseenTimes::has_enough_pairs() const {
  return pairs() >= (penalty() >= plain_penalty ? pairs_for_a_plain_case : most_pairs);
}

bool UnseenTimes::needs_pair(Seconds timed, double bar) const {
  if (!exceeds(timed, bar) || has_enough_pairs()) return false;
  return pairs() < least_pairs || penalty() >= bar || penalty_after_pause() > 1;
}

bool UnseenTimes::is_confirmed(Seconds timed) const {
  return has_enough_pairs() && exceeds(timed, least_penalty);
}

bool UnseenTimes::is_flattered(Seconds timed, const UnseenTimes& other, double speedup,
                               bool wins) const {
  if (!is_confirmed(timed)) return false;
  // What new values cost both sides alike does not change the verdict.
  const double bar = penalty_that_matters(wins ? speedup : 1);
  if (penalty() / other.penalty() >= bar && exceeds(timed, bar)) return true;
  // A busy host inflates the speed-up of a very quick call, so the fastest unseen calls count too.
  constexpr double most_of_the_win = 0.7;
  const bool is_no_faster =
      !other.unseen_.empty() && fastest_unseen() >= most_of_the_win * other.fastest_unseen();
  const double pause_bar = std::clamp(is_no_faster ? 0 : most_of_the_win * speedup,
                                      least_pause_penalty, plain_pause_penalty);
  return wins && penalty_after_pause() / other.penalty_after_pause() >= pause_bar &&
         exceeds(timed, pause_bar);
}

}  // namespace infermeter
