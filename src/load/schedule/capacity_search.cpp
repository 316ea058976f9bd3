#include "load/schedule/capacity_search.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/balanced_order.hpp"
#include "load/capacity.hpp"
#include "stats/capacity.hpp"

namespace infermeter::load {
namespace {

constexpr std::int64_t idle_requests = 8;
constexpr double least_bracket_requests = 20;
constexpr double least_narrowing_requests = 80;
constexpr double usual_most_requests = 1500;
/// Each trial has its own range of request numbers, which is this long.
constexpr std::int64_t most_trial_requests = 1'000'000;
/// A contender's time is planned for about so many trials.
constexpr double planned_trials = 12;
constexpr std::int64_t least_narrowing_trials = 20;
constexpr std::int64_t most_trials = 200;
/// A server that must be restarted for each turn has so many trials in one.
constexpr std::int64_t trials_for_a_start = 5;
/// A block starts with an empty queue, so this share of it is no sample.
constexpr double ramp_share = 0.15;
/// A block is left once so many replies in a row have taken over twice a limit.
constexpr std::int64_t most_far_misses = 4;
constexpr double usual_ci_width = 0.05;

/// Counts one block's misses as they come.
class TrialWatch {
 public:
  TrialWatch(const LoadPlan& plan, std::optional<double> rate, std::int64_t count,
             std::int64_t ramp)
      : plan_(plan), trial_{rate}, count_(count), ramp_(ramp), doubled_limits_(plan.objectives) {
    for (auto& [metric, limit] : doubled_limits_) limit *= 2;
  }

  /// Returns false once the block has so many misses that the rest would tell nothing.
  bool add(const RequestOutcome& outcome) {
    const Reply& reply = outcome.reply;
    needs_draining_ = needs_draining_ || reply.unfinished || reply.suggests_death();
    const bool missed = !reply.ok() || !meets(plan_.objectives, reply);
    all_misses_ += missed ? 1 : 0;
    far_misses_in_a_row_ = meets(doubled_limits_, reply) ? 0 : far_misses_in_a_row_ + 1;
    is_overloaded_ = is_overloaded_ || far_misses_in_a_row_ >= most_far_misses;
    lag_ += outcome.lag;
    end_ = outcome.end;
    ++ended_;
    succeeded_ += reply.ok() ? 1 : 0;
    if (outcome.position >= ramp_ && !reply.suspended) {
      ++trial_.requests;
      trial_.misses += missed ? 1 : 0;
      if (reply.ok() || reply.unfinished) add_times(outcome);
    }
    const double hopeless = 1 - (0.7 * plan_.attainment);
    return !trial_.rate ||
           (!is_overloaded_ && static_cast<double>(all_misses_) <=
                                   hopeless * static_cast<double>(std::max(count_, ended_)));
  }

  [[nodiscard]] bool needs_draining() const { return needs_draining_; }

  [[nodiscard]] RateTrial finish(CpuUse cpu) {
    if (ended_ == 0) return trial_;
    if (end_ > Seconds{}) trial_.throughput = static_cast<double>(succeeded_) / end_.count();
    if (!times_["latency"].empty()) trial_.latency = Seconds{median_of(times_["latency"])};
    Seconds tightest = Seconds::max();
    for (const auto& [metric, limit] : plan_.objectives) {
      tightest = std::min(tightest, limit);
      std::ranges::sort(times_[metric]);
      if (!times_[metric].empty())
        trial_.percentiles[metric] = Seconds{quantile(times_[metric], plan_.attainment)};
    }
    // At exactly the rate that a server can serve, one block in twenty has Poisson arrivals that
    // are so much more frequent by chance.
    const double by_chance = plan_.arrivals == Arrivals::even
                                 ? 0.01
                                 : 1.65 / std::sqrt(static_cast<double>(trial_.requests));
    // A server that served more than the rate fell behind only because the arrivals were denser.
    trial_.grew =
        trial_.rate && growth_.is_steeper_than(by_chance) && trial_.throughput < trial_.rate;
    trial_.client_busy =
        (cpu.wall > Seconds{0.05} && cpu.busy > 0.9 * cpu.wall) || lag_ / ended_ > tightest / 4;
    return trial_;
  }

 private:
  void add_times(const RequestOutcome& outcome) {
    const Reply& reply = outcome.reply;
    growth_.add(outcome.start, reply.latency);
    times_["latency"].push_back(reply.latency.count());
    if (reply.ttft) times_["ttft"].push_back(reply.ttft->count());
    if (reply.tpot) times_["tpot"].push_back(reply.tpot->count());
  }

  const LoadPlan& plan_;
  RateTrial trial_;
  std::int64_t count_;
  std::int64_t ramp_;
  decltype(LoadPlan::objectives) doubled_limits_;
  std::int64_t far_misses_in_a_row_ = 0;
  bool is_overloaded_ = false;
  std::int64_t ended_ = 0;
  std::int64_t succeeded_ = 0;
  std::int64_t all_misses_ = 0;
  std::map<std::string, std::vector<double>> times_;
  Growth growth_;
  Seconds lag_{};
  Seconds end_{};
  bool needs_draining_ = false;
};

class CapacitySearch {
 public:
  CapacitySearch(const LoadContext& context, std::size_t case_index, BlockSender& sender)
      : context_(context),
        plan_(context.plan),
        index_(case_index),
        stats_(context.state.cases[case_index]),
        sender_(sender) {
    for (const RequestStats& contender : stats_.contenders)
      found_.push_back(capacity_of(contender.trials, plan_.attainment));
    for (const auto& [metric, limit] : plan_.objectives)
      longest_limit_ = std::max(longest_limit_, limit);
  }

  void run() {
    Random random(plan_.order_seed, index_);
    BalancedOrder order(found_.size(), random);
    const bool alone = context_.servers != nullptr && context_.servers->run_alone();
    std::vector<bool> is_warm(found_.size(), alone);
    // All go on until all are done, so that each is measured over the same stretch of time.
    for (std::int64_t turn = 0; !is_done(); ++turn) {
      for (const std::size_t contender : order.next()) {
        if (is_searched(contender) && !is_warm[contender]) sender_.warm_up(contender);
        is_warm[contender] = true;
        const auto start =
            alone ? turn
                  : static_cast<std::int64_t>(stats_.elapsed() / time_limit() *
                                              static_cast<double>(plan_.repeats.value_or(1)));
        for (std::int64_t i = 0; i < (alone ? trials_for_a_start : 1) && is_searched(contender);
             ++i)
          run_trial(contender, start);
      }
    }
  }

 private:
  [[nodiscard]] Seconds time_limit() const { return plan_.max_time.value_or(limits::duration); }

  /// Each contender has an equal share of the time, but for those that are out.
  [[nodiscard]] Seconds time_left(std::size_t contender) const {
    Seconds shared = time_limit();
    std::int64_t sharers = 0;
    for (std::size_t i = 0; i < found_.size(); ++i) {
      sharers += is_in(i) ? 1 : 0;
      if (!is_in(i)) shared -= stats_.contenders[i].requests.wall_time;
    }
    return (shared / std::max<std::int64_t>(1, sharers)) -
           stats_.contenders[contender].requests.wall_time;
  }

  [[nodiscard]] bool is_in(std::size_t contender) const {
    const Capacity& found = found_[contender];
    return !stats_.contenders[contender].gave_up() && found.limited_by != Ceiling::none_meets &&
           found.limited_by != Ceiling::client;
  }

  [[nodiscard]] bool is_searched(std::size_t contender) const {
    const Capacity& found = found_[contender];
    // A block of a few requests would cost more than it tells.
    const Seconds least{found.ci95 && found.rate ? least_bracket_requests / *found.rate : 0};
    return is_in(contender) && time_left(contender) > least &&
           std::ssize(found.trials) < most_trials;
  }

  [[nodiscard]] bool is_done() const {
    for (std::size_t i = 0; i < found_.size(); ++i) {
      const Capacity& found = found_[i];
      const auto [low, high] = found.ci95.value_or(std::array{1.0, HUGE_VAL});
      const auto long_trials = std::ranges::count_if(found.trials, [](const RateTrial& one) {
        return static_cast<double>(one.requests) > 2 * least_bracket_requests;
      });
      const bool is_narrow = std::sqrt(high / low) - 1 <= plan_.ci_width.value_or(usual_ci_width) &&
                             long_trials >= least_narrowing_trials;
      if (is_searched(i) && !is_narrow) return false;
    }
    return true;
  }

  [[nodiscard]] static Seconds idle_latency(const Capacity& found) {
    return std::max(Seconds{1e-5}, found.trials.front().latency.value_or(Seconds{1}));
  }

  [[nodiscard]] static double next_rate(const Capacity& found) {
    const auto& last = found.trials.back().rate;
    if (!last) return 0.5 / idle_latency(found).count();
    if (!found.ci95 || !found.rate)
      return std::clamp(found.rate ? 2 * *last : *last / 2, limits::lowest_rate,
                        limits::highest_rate);
    // Blocks to both sides show how steeply the misses rise.
    constexpr std::array steps{0.0, 1.0, -0.5, 0.5};
    const double reach = std::clamp(std::log((*found.ci95)[1] / (*found.ci95)[0]) / 2, 0.03, 0.2);
    const double rate =
        *found.rate * std::exp(reach * steps.at(found.trials.size() % steps.size()));
    // Short blocks can pass at more than a server serves, which its last overloaded one has shown.
    const auto overloaded =
        std::ranges::find_if(found.trials | std::views::reverse, [](const RateTrial& one) {
          return one.grew && 2 * one.misses > one.requests &&
                 one.rate > 1.2 * one.throughput.value_or(0);
        });
    if (overloaded == found.trials.rend()) return rate;
    const double served = overloaded->throughput.value_or(rate);
    // Each block since then has let the rate rise again, since the server may have been slow only
    // for a while.
    const auto since = static_cast<double>(overloaded - found.trials.rbegin());
    return std::max(limits::lowest_rate, std::min(rate, served * 0.8 * std::pow(1.12, since)));
  }

  [[nodiscard]] std::int64_t requests_at(double rate, std::size_t contender) const {
    const Capacity& found = found_[contender];
    const Seconds slowest = std::max(longest_limit_, idle_latency(found));
    const Seconds share = time_limit() / found_.size() / planned_trials;
    // A queue needs many times the limit to pass it, and a server's places some time to fill.
    const double filling = 6 * idle_latency(found).count() * rate;
    const double count = found.ci95 ? std::max({least_narrowing_requests, filling,
                                                std::min(usual_most_requests, share.count() * rate),
                                                std::min(share, 50 * slowest).count() * rate})
                                    : std::max({least_bracket_requests, filling,
                                                std::min(share / 4, 2 * slowest).count() * rate});
    return std::min(to_count(count), most_trial_requests);
  }

  void run_trial(std::size_t contender, std::int64_t start) {
    RequestStats& stats = stats_.contenders[contender];
    const Capacity& found = found_[contender];
    const std::int64_t number = std::ssize(stats.trials);
    const auto rate = needs_idle_trial(stats.trials, plan_.attainment)
                          ? std::nullopt
                          : std::optional(next_rate(found));
    const std::int64_t count = rate ? std::min(requests_at(*rate, contender),
                                               to_count(time_left(contender).count() * *rate))
                                    : idle_requests;
    const auto ramp = rate ? static_cast<std::int64_t>(ramp_share * static_cast<double>(count)) : 0;

    RequestList list{index_, contender, context_.salt};
    list.fresh = std::max(number * most_trial_requests,
                          context_.state.earlier[index_].done[contender].end());
    Block block = sender_.block_for(list);
    block.count = count;
    block.rate = rate;
    block.arrivals = plan_.arrivals;
    block.seed = plan_.order_seed + static_cast<std::uint64_t>(number);
    if (!rate) block.connections = 1;
    block.threads = std::min(block.threads, block.connections);
    if (!plan_.threads)
      block.threads = std::min(block.threads, to_count(std::ceil(rate.value_or(1) / 10'000)));
    block.opened_early =
        rate ? std::min(block.connections, to_count((*rate * idle_latency(found).count()) + 1)) : 1;
    block.time_limit = time_left(contender);
    const Seconds planned =
        rate ? Seconds{1.5 * static_cast<double>(count) / *rate} : *block.time_limit;
    block.cutoff = std::min(planned, *block.time_limit) +
                   std::max(Seconds{1}, 4 * (rate ? std::max(longest_limit_, idle_latency(found))
                                                  : longest_limit_));

    TrialWatch watch(plan_, rate, count, ramp);
    const CpuUse before = stats.cpu_use;
    // The row's own figures are those of the blocks near the capacity.
    sender_.send(block,
                 {.first = list.fresh,
                  .count = count,
                  .round = number,
                  .start = start,
                  .trial = TrialSpec{ramp, found.ci95.has_value(),
                                     [&](const RequestOutcome& one) { return watch.add(one); }}});
    if (stats.gave_up()) return;
    context_.state.add_trial(
        index_, contender,
        watch.finish({stats.cpu_use.busy - before.busy, stats.cpu_use.wall - before.wall}));
    found_[contender] = capacity_of(stats.trials, plan_.attainment);
    // Requests that were given up may still be in the server's queue, and a new one waits behind
    // them.
    if (watch.needs_draining()) sender_.drain(contender);
  }

  const LoadContext& context_;
  const LoadPlan& plan_;
  std::size_t index_;
  CaseStats& stats_;
  BlockSender& sender_;
  std::vector<Capacity> found_;
  Seconds longest_limit_{};
};

}  // namespace

void search_capacity(const LoadContext& context, std::size_t case_index, BlockSender& sender) {
  CapacitySearch(context, case_index, sender).run();
}

}  // namespace infermeter::load
