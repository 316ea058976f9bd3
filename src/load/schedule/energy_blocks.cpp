#include "load/schedule/energy_blocks.hpp"

#include <thread>

#include "base/balanced_order.hpp"

namespace infermeter::load {
namespace {

/// A block starts requests for this long, or for so many times a request's latency.
constexpr Seconds least_energy_block{2};
constexpr double latencies_in_a_block = 4;
constexpr Seconds rest_for_idle_power{2};

class EnergyMeter {
 public:
  EnergyMeter(const LoadContext& context, std::size_t case_index, std::size_t contender,
              BlockSender& sender)
      : context_(context), index_(case_index), contender_(contender), sender_(sender) {}

  void run_block(std::int64_t round, Seconds length) {
    if (context_.servers->start_for(contender_, 0)) sender_.warm_up(contender_);
    if (!idle_watts_) {
      std::this_thread::sleep_for(rest_for_idle_power / 2);
      idle_watts_ = context_.servers->watts_during(
          contender_, [] { std::this_thread::sleep_for(rest_for_idle_power); });
    }
    // A warm-up's requests are marked, so they find nothing of the timed ones in a prefix cache.
    RequestList list{index_, contender_, context_.salt, true};
    list.fresh = (round + 1) * requests_apart;
    Block block = sender_.block_for(list);
    block.count = requests_apart;
    block.time_limit = length;
    block.rate = context_.plan.cases[index_].rate;
    // Uneven arrivals would give each block another load.
    block.arrivals = Arrivals::even;
    double requests = 0;
    double tokens = 0;
    bool all_counted = true;
    Seconds end = length;
    const double watts = context_.servers->watts_during(contender_, [&] {
      const auto start = std::chrono::steady_clock::now();
      context_.client.run(block, [&](const RequestOutcome& outcome) {
        if (!outcome.reply.ok()) failure_ = outcome.reply.message;
        ++requests;
        tokens += static_cast<double>(outcome.reply.output_tokens.value_or(0));
        all_counted = all_counted && outcome.reply.output_tokens;
        end = std::max(end, outcome.end);
        return !failure_;
      });
      if (block.rate && !failure_) {
        end = std::max(end, Seconds{requests / *block.rate});
        std::this_thread::sleep_until(start + end);
      }
    });
    if (failure_ || requests == 0)
      fail(Cause::runtime, "a request failed: {}", failure_.value_or(""));
    series_["energy"].add(round, 0, watts * end.count() / requests);
    series_["energy_net"].add(round, 0,
                              std::max(watts - *idle_watts_, 0.0) * end.count() / requests);
    if (all_counted && tokens > 0)
      series_["token_energy"].add(round, 0, watts * end.count() / tokens);
  }

  void fill_in(ContenderResult& row) const {
    for (const auto& [name, series] : series_)
      row.metrics[name] = series.summarize(Statistic::median);
    row.idle_watts = idle_watts_;
  }

 private:
  static constexpr std::int64_t requests_apart = 10'000'000;

  const LoadContext& context_;
  std::size_t index_;
  std::size_t contender_;
  BlockSender& sender_;
  std::optional<double> idle_watts_;
  std::optional<std::string> failure_;
  std::map<std::string, Series> series_;
};

}  // namespace

void measure_energy(const LoadContext& context, std::size_t case_index, BlockSender& sender) {
  std::vector<RequestStats>& contenders = context.state.cases[case_index].contenders;
  std::map<std::size_t, EnergyMeter> meters;
  Seconds length = least_energy_block;
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    if (contenders[i].gave_up() || contenders[i].steady_ok == 0) continue;
    meters.try_emplace(i, context, case_index, i, sender);
    const Requests& timed = contenders[i].requests;
    if (timed.sum) length = std::max(length, latencies_in_a_block * *timed.sum / timed.timed());
  }
  const auto run_block = [&](std::size_t contender, std::int64_t round) {
    try {
      if (meters.contains(contender)) meters.at(contender).run_block(round, length);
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
