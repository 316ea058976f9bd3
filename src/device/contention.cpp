#include "device/contention.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include <fmt/format.h>

#include "base/text.hpp"
#include "device/cores.hpp"
#include "sys/files.hpp"
#include "sys/thread_id.hpp"

namespace infermeter {
namespace {

/// The threads of a pool fare alike, so the newest few stand for all.
constexpr std::size_t watched_threads = 8;

Seconds read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// The first two of the file's three figures are the account, in nanoseconds.
std::optional<ThreadAccount> read_account(pid_t thread) {
  const std::vector<std::string> figures =
      split(read_or_empty(fmt::format("/proc/self/task/{}/schedstat", thread)), ' ');
  if (figures.size() != 3) return std::nullopt;
  return ThreadAccount{std::chrono::nanoseconds(to_integer(figures[0]).value_or(0)),
                       std::chrono::nanoseconds(to_integer(figures[1]).value_or(0))};
}

Contention read_totals() {
  rusage own{};
  rusage children{};
  ::getrusage(RUSAGE_SELF, &own);
  ::getrusage(RUSAGE_CHILDREN, &children);
  Seconds process_time = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  for (const timeval time : {children.ru_utime, children.ru_stime})
    process_time += std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
  const Seconds caller_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
  return {read_clock(CLOCK_MONOTONIC), std::nullopt, own.ru_nivcsw, caller_time,
          process_time - caller_time,  process_time};
}

}  // namespace

std::optional<CoreTimes> parse_core_times(std::string_view text, std::span<const int> cores) {
  const Seconds tick{1 / static_cast<double>(::sysconf(_SC_CLK_TCK))};
  CoreTimes times;
  for (const std::string& line : split(text.substr(0, text.find("\nintr")), '\n')) {
    // A line reads: cpuN user nice system idle iowait irq softirq steal.
    const std::vector<std::string> words = split(line, ' ');
    if (words.size() < 9 || !line.starts_with("cpu")) continue;
    if (std::ranges::count(cores, to_integer(words[0].substr(3)).value_or(-1)) == 0) continue;
    const auto time_in = [&](std::size_t column) {
      return tick * static_cast<double>(to_integer(words[column]).value_or(0));
    };
    ++times.cores;
    times.idle += time_in(4) + time_in(5);
    times.stolen += time_in(8);
  }
  if (times.cores != std::ssize(cores) || times.idle <= Seconds{}) return std::nullopt;
  return times;
}

std::optional<CoreTimes> read_core_times() {
  auto times = parse_core_times(read_or_empty("/proc/stat"), allowed_cores());
  if (times) times->own = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  return times;
}

std::vector<pid_t> own_threads() {
  std::vector<pid_t> threads;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task", ignored))
    threads.push_back(static_cast<pid_t>(to_integer(entry.path().filename().string()).value_or(0)));
  return threads;
}

std::map<pid_t, Seconds> thread_run_times() {
  std::map<pid_t, Seconds> times;
  for (const pid_t thread : own_threads()) {
    if (const auto account = read_account(thread)) times[thread] = account->running;
  }
  return times;
}

ContentionWatch::ContentionWatch() {
  std::vector<pid_t> threads = own_threads();
  if (threads.size() > watched_threads)
    threads.erase(threads.begin(), threads.end() - watched_threads);
  threads.push_back(thread_id());
  for (const pid_t thread : threads) {
    if (const auto account = read_account(thread)) accounts_[thread] = *account;
  }
  start_ = read_totals();
}

Contention ContentionWatch::so_far() const {
  Contention now = read_totals();
  now.span -= start_.span;
  now.preemptions -= start_.preemptions;
  now.caller_time -= start_.caller_time;
  now.others_time -= start_.others_time;
  for (const auto& [thread, before] : accounts_) {
    const ThreadAccount after = read_account(thread).value_or(before);
    // A thread that has next to nothing to do delays nobody by waiting.
    if (thread != thread_id() && after.running - before.running < now.caller_time / 20) continue;
    const Seconds wait = std::min(after.waiting - before.waiting, now.span);
    now.waited = std::max(now.waited.value_or(Seconds{}), wait);
  }
  return now;
}

}  // namespace infermeter
