#include "measure/trace.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "base/text.hpp"
#include "measure/backend.hpp"
#include "stats/distribution.hpp"

namespace infermeter {
namespace {

/// Returns what starting and ending a kernel adds to its duration.
std::optional<Seconds> fixed_cost(const std::vector<Activity>& activities) {
  std::vector<double> durations;
  for (const Activity& activity : activities) {
    if (activity.name == empty_kernel) durations.push_back(activity.duration.count());
  }
  if (durations.empty()) return std::nullopt;
  return Seconds{median_of(std::move(durations))};
}

/// Calls that each launch the same amount of work can be told apart by counting. Others give one
/// sample, their average.
std::vector<double> time_of_each_call(const std::vector<Activity>& activities, std::int64_t calls,
                                      Seconds off_each_kernel) {
  const bool alike = std::ssize(activities) % calls == 0;
  std::vector<double> times(alike ? static_cast<std::size_t>(calls) : 1);
  const std::size_t each = activities.size() / times.size();
  for (std::size_t i = 0; i < activities.size(); ++i) {
    const bool is_kernel = activities[i].kind == Activity::Kind::kernel;
    times[i / each] += (activities[i].duration - (is_kernel ? off_each_kernel : Seconds{})).count();
  }
  // Calls of kernels that do next to nothing fall on either side of zero.
  for (double& time : times) time = std::max(alike ? time : time / static_cast<double>(calls), 0.0);
  return times;
}

}  // namespace

void add_trace(std::vector<Activity> activities, std::int64_t calls, Turn& turn) {
  const std::optional<Seconds> fixed = fixed_cost(activities);
  std::erase_if(activities, [](const Activity& one) {
    return one.name == empty_kernel || contains(one.name, untimed_kernel);
  });
  if (activities.empty()) return;

  std::map<std::string_view, KernelUse> uses;
  for (const Activity& activity : activities) {
    KernelUse& use = uses[activity.name];
    use.launches += 1;
    use.time += activity.duration;
    if (activity.kind == Activity::Kind::kernel) ++turn.kernel_launches;
    if (activity.kind == Activity::Kind::transfer) turn.transfer_time += activity.duration;
  }
  for (const auto& [name, use] : uses) {
    turn.activities.push_back({std::string(name), use.launches, use.time});
  }

  turn.samples["kernel"] = time_of_each_call(activities, calls, {});
  if (fixed) turn.samples["kernel_net"] = time_of_each_call(activities, calls, *fixed);
}

}  // namespace infermeter
