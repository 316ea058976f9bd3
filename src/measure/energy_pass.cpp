#include "measure/energy_pass.hpp"

#include <algorithm>
#include <cmath>

#include "base/balanced_order.hpp"
#include "measure/turns.hpp"

namespace infermeter {
namespace {

/// Processes differ in energy as they do in time, so the rounds are spread over so many.
constexpr std::int64_t energy_repeats = 5;
/// A worker's reply takes up to this long to arrive, after its last call has ended.
constexpr Seconds reply_time{0.02};
/// A GPU stays at a higher power for a moment after its last kernel.
constexpr Seconds cooling_time{1};

class EnergyPass {
 public:
  explicit EnergyPass(RunContext context) : context_(context), bench_(context.bench) {}

  void run_repeat(CaseRecord& record, std::vector<std::size_t> contenders, std::int64_t repeat,
                  std::int64_t rounds) {
    try {
      RepeatRunner(context_, record, contenders, repeat + 1).prepare();
    } catch (const MemoryConflict& crowded) {
      give_up(record, crowded.contender, crowded.reason);
      return;
    }
    BalancedOrder order(contenders.size(), context_.random);
    for (std::int64_t round = 0; round < rounds; ++round) {
      ++record.next_round;
      for (const std::size_t place : order.next()) {
        const std::size_t contender = contenders[place];
        if (!is_due(record, contender)) continue;
        bench_.report("measuring the energy of " + record.entries[contender].row.name,
                      std::nullopt);
        try {
          take_turn(record, contender, repeat);
        } catch (const Error& error) {
          give_up(record, contender, error.what());
        }
      }
    }
  }

  [[nodiscard]] bool is_due(const CaseRecord& record, std::size_t contender) const {
    return context_.study.contenders[contender].gpu && !record.entries[contender].failed() &&
           !given_up_.contains({record.index, contender});
  }

 private:
  void take_turn(CaseRecord& record, std::size_t contender, std::int64_t repeat) {
    ContenderRecord& entry = record.entries[contender];
    const int gpu = *context_.study.contenders[contender].gpu;
    const double idle = idle_watts(gpu);
    // The calls after a long rest may be slower or quicker than the warm-up's, so this may repeat.
    for (int attempt = 0; attempt < 3; ++attempt) {
      const auto calls_in = [&](Seconds time) {
        return static_cast<std::int64_t>(
            std::ceil(time / std::max(entry.call_time, Seconds{1e-6})));
      };
      const TurnRequest request{.rewarm = calls_in(power_settling),
                                .calls = calls_in(power_window)};
      const Limit limit = turn_limit({context_.study.schedule.timeout}, request, entry.call_time);
      Turn turn;
      const std::vector<EnergyStep> steps = bench_.watch(
          gpu, [&] { turn = context_.pool.loaded(contender).take_turn(request, limit); });
      const Seconds end = bench_.now();
      if (turn.untimed > Seconds{})
        reject(
            "the untimed step before each call would be counted too (reset, cache=cold, or changed "
            "inputs)");
      entry.call_time = turn.elapsed / request.calls;
      const std::optional<double> watts = mean_watts(steps, end - turn.elapsed, end - reply_time);
      if (!watts) continue;
      const double seconds = entry.call_time.count();
      entry.series["energy"].add(record.next_round, repeat, *watts * seconds);
      entry.series["energy_net"].add(record.next_round, repeat,
                                     std::max(*watts - idle, 0.0) * seconds);
      entry.row.idle_watts = idle;
      return;
    }
    fail(Cause::runtime, "the GPU's counter of energy hardly moved");
  }

  /// The workers are loaded and suspended meanwhile, as a service's would be between requests.
  double idle_watts(int gpu) {
    if (const auto known = idle_watts_.find(gpu); known != idle_watts_.end()) return known->second;
    const auto steps = bench_.watch(gpu, [&] { bench_.sleep(cooling_time + power_window); });
    const std::optional<double> watts =
        mean_watts(steps, bench_.now() - power_window, bench_.now());
    if (!watts) fail(Cause::runtime, "the GPU does not count energy, as those from Volta on do");
    return idle_watts_[gpu] = *watts;
  }

  void give_up(CaseRecord& record, std::size_t contender, const std::string& reason) {
    given_up_.emplace(record.index, contender);
    context_.pool.stop(contender);
    warn(record.header, WarningCode::not_profiled, "{} has no energy: {}.",
         record.entries[contender].row.name, reason);
    for (const char* metric : {"energy", "energy_net"})
      record.entries[contender].series.erase(metric);
  }

  RunContext context_;
  Bench& bench_;
  std::map<int, double> idle_watts_;
  std::set<std::pair<std::size_t, std::size_t>> given_up_;  ///< These are cases and contenders.
};

}  // namespace

void measure_energy(RunContext context, std::span<CaseRecord> records) {
  const Schedule& schedule = context.study.schedule;
  const std::int64_t repeats =
      std::min(schedule.repeats.value_or(energy_repeats), schedule.energy_rounds);
  EnergyPass pass(context);
  for (std::int64_t repeat = 0; repeat < repeats; ++repeat) {
    const std::int64_t rounds = (schedule.energy_rounds + repeats - 1) / repeats;
    for (CaseRecord& record : records) {
      std::vector<std::size_t> due = record.survivors();
      std::erase_if(due, [&](std::size_t contender) { return !pass.is_due(record, contender); });
      if (record.paired && !due.empty()) pass.run_repeat(record, due, repeat, rounds);
      if (repeat % 2 == 1) std::ranges::reverse(due);
      for (const std::size_t alone : record.paired ? std::span<std::size_t>() : due) {
        context.pool.stop_all();
        pass.run_repeat(record, {alone}, repeat, rounds);
      }
    }
    context.pool.stop_all();
  }
}

Seconds energy_pass_time(Seconds restart) {
  return (energy_repeats * restart) + (2 * least_rounds * (power_settling + power_window)) +
         cooling_time + power_window;
}

}  // namespace infermeter
