#include "app/load/progress.hpp"

#include <algorithm>
#include <condition_variable>

namespace infermeter {

void report_progress(const std::stop_token& stop, const load::LoadContext& context,
                     Observer& observer, const std::function<Result()>& so_far) {
  using namespace std::chrono_literals;
  const LoadPlan& plan = context.plan;
  load::LoadState& state = context.state;
  std::mutex unshared;
  std::condition_variable_any never;
  std::unique_lock waiting(unshared);
  auto save_due = std::chrono::steady_clock::now() + 1s;
  while (!never.wait_for(waiting, stop, 100ms, [&] { return stop.stop_requested(); })) {
    std::unique_lock lock(state.mutex);
    state.journal->flush();
    const auto current = std::ranges::find(state.cases, false, &load::CaseStats::finished);
    if (current == state.cases.end()) return;
    Requests total;
    for (const load::RequestStats& contender : current->contenders) {
      total.ok += contender.requests.ok;
      total.failed += contender.requests.failed;
      total.wall_time += contender.requests.wall_time;
    }
    const auto index = static_cast<std::size_t>(current - state.cases.begin());
    lock.unlock();

    const auto sent = static_cast<double>(total.ok + total.failed);
    const auto requests = context.requests();
    const double share = std::max(requests ? sent / static_cast<double>(*requests) /
                                                 static_cast<double>(context.endpoints.size())
                                           : 0,
                                  plan.time_limit() ? total.wall_time / *plan.time_limit() : 0);
    observer.progress(
        fmt::format("{}: {} ok, {} failed", plan.cases[index].name, total.ok, total.failed),
        (static_cast<double>(index) + share) / static_cast<double>(plan.cases.size()));
    if (const auto now = std::chrono::steady_clock::now();
        now >= save_due && (total.ok > 0 || index > 0)) {
      observer.checkpoint(so_far);
      save_due = now + 15s;  // the journal covers the time between
    }
  }
}

}  // namespace infermeter
