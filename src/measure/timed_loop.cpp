#include "measure/timed_loop.hpp"

#include <map>

#include "core/text.hpp"

namespace infermeter {

void add_trace(std::vector<Activity> activities, std::int64_t calls, Turn& turn) {
  std::erase_if(activities, [](const Activity& one) { return contains(one.name, untimed_kernel); });
  std::map<std::string_view, KernelUse> uses;
  Seconds total{};
  for (const Activity& activity : activities) {
    KernelUse& use = uses[activity.name];
    use.launches += 1;
    use.time += activity.duration;
    total += activity.duration;
    if (activity.kind == Activity::Kind::kernel) ++turn.kernel_launches;
    if (activity.kind == Activity::Kind::transfer) turn.transfer_time += activity.duration;
  }
  for (const auto& [name, use] : uses) {
    turn.activities.push_back({std::string(name), use.launches, use.time});
  }
  if (activities.empty()) return;

  // Calls that each launch the same amount of work can be told apart by counting.
  auto& kernel = turn.samples["kernel"];
  if (std::ssize(activities) % calls != 0) {
    kernel.push_back(total / calls);
    return;
  }
  const std::size_t each = activities.size() / static_cast<std::size_t>(calls);
  kernel.resize(static_cast<std::size_t>(calls));
  for (std::size_t i = 0; i < activities.size(); ++i) kernel[i / each] += activities[i].duration;
}

}  // namespace infermeter
