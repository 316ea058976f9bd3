#include "load/schedule/energy_blocks.hpp"

#include <cmath>

#include "base/balanced_order.hpp"
#include "base/limits.hpp"

namespace infermeter::load {
namespace {

/// The measured part of a block lasts at least this long, and so many latencies and arrivals.
constexpr Seconds least_energy_stretch{2};
constexpr double requests_in_a_row = 4;
/// The load is steady after this long and the time of a request.
constexpr Seconds least_lead_in{0.3};
constexpr Seconds rest_before_idle_power{1};

Seconds steady_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

class EnergyMeter {
 public:
  EnergyMeter(const LoadContext& context, std::size_t case_index, std::size_t contender,
              BlockSender& sender)
      : context_(context), index_(case_index), contender_(contender), sender_(sender) {}

  /// Returns the number after that of the last request that was sent.
  [[nodiscard]] std::int64_t end() const { return end_; }

  /// Sends the case's requests from number `first` on. The times of `steady` count from the
  /// block's start.
  void run_block(std::int64_t round, std::int64_t first, Stretch steady) {
    if (context_.servers->start_for(contender_, 0)) sender_.warm_up(contender_);
    if (!idle_watts_) {
      idle_watts_ = context_.servers->watts_within(contender_, [] {
        const Seconds from = steady_now() + rest_before_idle_power;
        return Stretch{from, from + least_energy_stretch};
      });
    }
    RequestList list{index_, contender_, context_.salt};
    list.fresh = std::max(first, end_);
    list.tags_repeats = !timed_prompts_repeat();
    Block block = sender_.block_for(list);
    block.count = limits::requests;
    block.time_limit = steady.to;
    block.rate = context_.plan.cases[index_].rate;
    // Uneven arrivals would give each block another load.
    block.arrivals = Arrivals::even;
    Seconds start = steady_now();
    block.on_ready = [&] {
      start = steady_now();
      return true;
    };
    double requests = 0;
    double tokens = 0;
    bool all_counted = true;
    const double watts = context_.servers->watts_within(contender_, [&] {
      context_.client.run(block, [&](const RequestOutcome& outcome) {
        end_ = std::max(end_, list.number_at(outcome.position) + 1);
        if (!outcome.reply.ok()) failure_ = outcome.reply.message;
        const double share = share_within(outcome, steady);
        requests += share;
        tokens += share * static_cast<double>(outcome.reply.output_tokens.value_or(0));
        all_counted = all_counted && outcome.reply.output_tokens;
        return !failure_;
      });
      if (failure_ || requests == 0)
        fail(Cause::runtime, "a request failed: {}", failure_.value_or(""));
      return Stretch{start + steady.from, start + steady.to};
    });
    const double seconds = (steady.to - steady.from).count();
    series_["energy"].add(round, 0, watts * seconds / requests);
    series_["energy_net"].add(round, 0, std::max(watts - *idle_watts_, 0.0) * seconds / requests);
    if (all_counted && tokens > 0) series_["token_energy"].add(round, 0, watts * seconds / tokens);
  }

  void fill_in(ContenderResult& row) const {
    for (const auto& [name, series] : series_)
      row.metrics[name] = series.summarize(Statistic::median);
    row.idle_watts = idle_watts_;
  }

 private:
  /// A prefix cache must spare these requests as much work as it has spared the timed ones.
  [[nodiscard]] bool timed_prompts_repeat() const {
    return index_ > 0 ||
           context_.state.cases[index_].repeats_prompts(context_.workload.size(index_));
  }

  const LoadContext& context_;
  std::size_t index_;
  std::size_t contender_;
  BlockSender& sender_;
  std::int64_t end_ = 0;
  std::optional<double> idle_watts_;
  std::optional<std::string> failure_;
  std::map<std::string, Series> series_;
};

}  // namespace

Stretch steady_stretch(Seconds latency, std::optional<double> rate) {
  const Seconds lead_in = least_lead_in + latency;
  const Seconds length = std::max(least_energy_stretch, requests_in_a_row * latency);
  if (!rate) return {lead_in, lead_in + length};
  const double before = std::ceil(lead_in.count() * *rate);
  const double within = std::max(requests_in_a_row, std::ceil(length.count() * *rate));
  return {Seconds{before / *rate}, Seconds{(before + within) / *rate}};
}

double share_within(const RequestOutcome& outcome, Stretch stretch) {
  const Seconds within = std::min(outcome.end, stretch.to) - std::max(outcome.start, stretch.from);
  return within > Seconds{} ? within / (outcome.end - outcome.start) : 0;
}

void measure_energy(const LoadContext& context, std::size_t case_index, BlockSender& sender) {
  std::vector<RequestStats>& contenders = context.state.cases[case_index].contenders;
  std::map<std::size_t, EnergyMeter> meters;
  Seconds latency{};
  std::int64_t unsent = 0;
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    unsent = std::max(unsent, contenders[i].end);
    if (contenders[i].gave_up() || contenders[i].steady_ok == 0) continue;
    meters.try_emplace(i, context, case_index, i, sender);
    const Requests& timed = contenders[i].requests;
    if (timed.sum) latency = std::max(latency, *timed.sum / timed.timed());
  }
  const Stretch steady = steady_stretch(latency, context.plan.cases[case_index].rate);
  // All contenders start a round with the same request, which none of them has had.
  std::map<std::int64_t, std::int64_t> firsts;
  const auto run_block = [&](std::size_t contender, std::int64_t round) {
    if (!meters.contains(contender)) return;
    try {
      EnergyMeter& meter = meters.at(contender);
      meter.run_block(round, firsts.try_emplace(round, unsent).first->second, steady);
      unsent = std::max(unsent, meter.end());
    } catch (const Error& error) {
      meters.erase(contender);
      const std::scoped_lock lock(context.state.mutex);
      contenders[contender].why_no_energy = context.secrets.scrub(error.what());
    }
  };
  Random random(context.plan.order_seed, case_index);
  BalancedOrder order(contenders.size(), random);
  // Servers that fit only one at a time each take all their blocks in a row.
  const std::int64_t in_a_row = context.servers->run_alone() ? least_rounds : 1;
  for (std::int64_t first = 0; first < least_rounds; first += in_a_row) {
    for (const std::size_t contender : order.next()) {
      for (std::int64_t round = first; round < first + in_a_row; ++round)
        run_block(contender, round);
    }
  }
  const std::scoped_lock lock(context.state.mutex);
  for (const auto& [contender, meter] : meters) meter.fill_in(contenders[contender].row);
}

}  // namespace infermeter::load
