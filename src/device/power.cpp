#include "device/power.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

#include "device/telemetry.hpp"

namespace infermeter {

std::vector<std::vector<EnergyStep>> watch_energy(std::span<const int> gpus,
                                                  const std::function<void()>& work) {
  std::vector<std::vector<EnergyStep>> steps(gpus.size());
  std::jthread watcher([&](const std::stop_token& stop) {
    const auto now = [] { return Seconds(std::chrono::steady_clock::now().time_since_epoch()); };
    std::vector<std::optional<double>> last(gpus.size());
    while (!stop.stop_requested()) {
      for (std::size_t i = 0; i < gpus.size(); ++i) {
        const Seconds asked = now();
        const std::optional<double> joules = gpu_energy(gpus[i]);
        if (joules && last[i] && joules != last[i]) steps[i].push_back({asked, *joules});
        if (joules) last[i] = joules;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  work();
  watcher.request_stop();
  watcher.join();
  return steps;
}

std::optional<double> mean_watts(std::span<const EnergyStep> steps, Seconds from, Seconds to) {
  const auto first = std::ranges::lower_bound(steps, from, {}, &EnergyStep::time);
  const auto end = std::ranges::upper_bound(steps, to, {}, &EnergyStep::time);
  if (end - first < 2) return std::nullopt;
  const EnergyStep& last = *std::prev(end);
  if (last.time - first->time < power_window / 2 || last.joules < first->joules)
    return std::nullopt;
  return (last.joules - first->joules) / (last.time - first->time).count();
}

std::optional<double> watts_over(std::span<const EnergyStep> steps, Seconds from, Seconds to) {
  const auto joules_at = [&](Seconds time) -> std::optional<double> {
    const auto next = std::ranges::upper_bound(steps, time, {}, &EnergyStep::time);
    if (next == steps.begin() || next == steps.end()) return std::nullopt;
    const EnergyStep& last = *std::prev(next);
    return std::lerp(last.joules, next->joules, (time - last.time) / (next->time - last.time));
  };
  const std::optional<double> first = joules_at(from);
  const std::optional<double> second = joules_at(to);
  if (!first || !second || *second <= *first) return std::nullopt;
  return (*second - *first) / (to - from).count();
}

}  // namespace infermeter
