#include "app/load/launched_servers.hpp"

#include <algorithm>
#include <thread>

#include "device/gpu.hpp"
#include "device/host.hpp"
#include "device/power.hpp"
#include "device/telemetry.hpp"
#include "plan/launch.hpp"
#include "stats/distribution.hpp"
#include "sys/interrupt.hpp"

namespace infermeter {
namespace {

constexpr Seconds readiness_period{0.02};
constexpr Seconds readiness_limit{2};
/// A server's processes and memory are looked at no more often than this.
constexpr Seconds look_period{1};
/// A server that wakes after so long may find that its connections have been idle for too long.
constexpr Seconds long_suspension{1};

std::map<std::uint32_t, std::int64_t> memory_on_all_gpus() {
  std::map<std::uint32_t, std::int64_t> all;
  for (int gpu = 0; gpu < std::ssize(survey_gpus().gpus); ++gpu) {
    for (const auto& [process, bytes] : gpu_memory_by_process(gpu)) all[process] += bytes;
  }
  return all;
}

}  // namespace

LaunchedServers::LaunchedServers(const LoadPlan& plan, std::span<const load::Endpoint> endpoints,
                                 std::span<const std::uint16_t> ports, load::Client& client,
                                 Observer& observer)
    : plan_(plan),
      endpoints_(endpoints),
      client_(client),
      observer_(observer),
      servers_(endpoints.size()),
      alone_(!plan.interleave) {
  for (const auto& [contender, launch] : plan.launches) {
    Settings values = launch.values;
    values["port"] = std::to_string(ports[contender]);
    for (const std::string& word : launch.words)
      servers_[contender].command.push_back(fill_in(word, values));
    observer.secrets().scan_arguments(servers_[contender].command);
  }
}

void LaunchedServers::start_all(std::span<ContenderResult> rows) {
  const auto take_turns_alone = [&](const char* why) {
    alone_ = true;
    observer_.notice(fmt::format("{}, so the servers are restarted in turns", why));
  };
  std::int64_t largest = 0;
  for (const auto& [contender, launch] : plan_.launches) {
    if (!alone_ && loaded() > 0 && available_memory() < largest + (largest / 4))
      take_turns_alone("the memory may not hold another server");
    observer_.progress("starting " + rows[contender].name, std::nullopt);
    for (bool beside_others = !alone_ && loaded() > 0, again = false;; again = true) {
      try {
        take_turn(contender);
        if (again) take_turns_alone("one server starts only alone");
        break;
      } catch (const Error& error) {
        if (std::exchange(beside_others, false) && error.cause() == Cause::crash) {
          stop_all();
          continue;
        }
        rows[contender].set_failed(error);
        break;
      }
    }
    largest = std::max(largest, servers_[contender].memory.host_peak_bytes.value_or(0));
  }
}

load::CpuUse LaunchedServers::run(const load::Block& block, const load::Sink& sink) {
  const auto contender = static_cast<std::size_t>(
      std::ranges::find(endpoints_, block.route,
                        [](const load::Endpoint& one) { return &one.route(); }) -
      endpoints_.begin());
  take_turn(contender);
  bool suggests_death = false;
  const load::CpuUse use = client_.run(block, [&](load::RequestOutcome& outcome) {
    suggests_death = outcome.reply.suggests_death() || outcome.reply.cause == load::cause::cut_off;
    return sink(outcome);
  });
  Server& server = servers_[contender];
  if (!server.process) return use;
  // Its sockets close a moment before it has ended.
  if (const auto ending = server.process->ending(suggests_death ? Seconds{0.2} : Seconds{}))
    give_up(contender, Cause::crash, "the server " + *ending);
  if (std::chrono::steady_clock::now() - server.looked_at > look_period) look_at(server);
  return use;
}

bool LaunchedServers::start_for(std::size_t contender, std::int64_t repeat) {
  Server& server = servers_[contender];
  if (server.command.empty()) return false;
  if (std::exchange(server.repeat, repeat) != repeat) stop(contender);
  const bool fresh = !server.process;
  take_turn(contender);
  return fresh;
}

double LaunchedServers::watts_within(std::size_t contender,
                                     const std::function<load::Stretch()>& work) {
  Server& server = servers_[contender];
  if (!server.process) fail(Cause::runtime, "only a server of --launch is measured");
  const std::vector<pid_t>& processes = server.process->find_processes();
  std::vector<int> gpus;
  for (int gpu = 0; gpu < std::ssize(survey_gpus().gpus); ++gpu) {
    const auto is_own = [&](const auto& entry) {
      return server.gpu_processes.contains(entry.first) ||
             std::ranges::count(processes, static_cast<pid_t>(entry.first)) > 0;
    };
    if (std::ranges::any_of(gpu_memory_by_process(gpu), is_own)) gpus.push_back(gpu);
  }
  if (gpus.empty()) fail(Cause::runtime, "its server uses no GPU");
  load::Stretch stretch;
  const auto work_and_wait = [&] {
    stretch = work();
    // The counter must move once more after the stretch.
    std::this_thread::sleep_until(std::chrono::steady_clock::time_point() + stretch.to +
                                  power_settling);
  };
  double sum = 0;
  for (const std::vector<EnergyStep>& steps : watch_energy(gpus, work_and_wait)) {
    const std::optional<double> watts = watts_over(steps, stretch.from, stretch.to);
    if (!watts) fail(Cause::runtime, "the GPU's counter of energy hardly moved");
    sum += *watts;
  }
  return sum;
}

void LaunchedServers::describe(std::size_t contender, ContenderResult& row) {
  Server& server = servers_[contender];
  if (server.start_times.empty()) return;
  if (server.process) look_at(server);
  row.load_time = Seconds{median_of(server.start_times)};
  row.memory = server.memory;
  row.details.emplace(row.details.value_or(Params{}))["starts"] =
      std::int64_t{std::ssize(server.start_times)};
}

void LaunchedServers::take_turn(std::size_t contender) {
  if (running_ == contender) return;
  const Moment now = std::chrono::steady_clock::now();
  if (const auto other = std::exchange(running_, std::nullopt); other && servers_[*other].process) {
    servers_[*other].process->suspend();
    servers_[*other].suspended_at = now;
  }
  Server& server = servers_[contender];
  if (server.process) {
    server.process->resume();
    if (now - server.suspended_at > long_suspension) client_.close_connections();
  } else if (!server.command.empty()) {
    if (alone_) stop_all();
    start(contender);
  }
  running_ = contender;
}

void LaunchedServers::start(std::size_t contender) {
  Server& server = servers_[contender];
  client_.close_connections();
  const auto on_gpus_before = memory_on_all_gpus();
  const Moment begun = std::chrono::steady_clock::now();
  server.process = std::make_unique<ServerProcess>(server.command);
  wait_until_ready(contender);
  server.start_times.push_back(Seconds(std::chrono::steady_clock::now() - begun).count());
  // In a container the driver has other numbers for processes, and those that appear are the
  // server's.
  server.gpu_processes.clear();
  for (const auto& [process, bytes] : memory_on_all_gpus()) {
    if (!on_gpus_before.contains(process)) server.gpu_processes.insert(process);
  }
  look_at(server);
}

void LaunchedServers::wait_until_ready(std::size_t contender) {
  const Moment begun = std::chrono::steady_clock::now();
  while (!is_ready(endpoints_[contender])) {
    throw_if_interrupted();
    observer_.tick();
    if (const auto ending = servers_[contender].process->ending(readiness_period))
      give_up(contender, Cause::crash, fmt::format("the server {} before it was ready", *ending));
    if (std::chrono::steady_clock::now() - begun > plan_.load_timeout) {
      give_up(contender, Cause::timeout,
              fmt::format("the server was not ready within {} (--load-timeout); does it listen on "
                          "{{port}} of 127.0.0.1, and answer --ready?",
                          format_duration(plan_.load_timeout)));
    }
  }
}

bool LaunchedServers::is_ready(const load::Endpoint& endpoint) {
  const auto get = [&](const std::string& path) {
    return endpoint.get_within(client_, path, readiness_limit);
  };
  if (!plan_.ready_path.empty()) return get(plan_.ready_path).ok();
  // The first of these that the server knows decides. If it knows none, it is enough that it
  // answers.
  for (const char* path : {"/health", "/v2/health/ready", "/v1/models"}) {
    const load::Reply reply = get(path);
    if (std::ranges::count(std::array{"http-401", "http-403", "http-404", "http-405", "http-501"},
                           reply.cause) == 0)
      return reply.ok();
  }
  return true;
}

void LaunchedServers::look_at(Server& server) {
  server.looked_at = std::chrono::steady_clock::now();
  std::ignore = server.process->end_of_log();  // This keeps the log from filling the memory.
  const std::vector<pid_t>& processes = server.process->find_processes();
  if (const std::int64_t peak = server.process->peak_memory(); peak > 0)
    server.memory.host_peak_bytes = std::max(server.memory.host_peak_bytes.value_or(0), peak);
  std::int64_t own = 0;
  std::int64_t appeared = 0;
  for (const auto& [process, bytes] : memory_on_all_gpus()) {
    own += std::ranges::count(processes, static_cast<pid_t>(process)) > 0 ? bytes : 0;
    appeared += server.gpu_processes.contains(process) ? bytes : 0;
  }
  if (own + appeared > 0)
    server.memory.gpu_peak_bytes =
        std::max(server.memory.gpu_peak_bytes.value_or(0), own > 0 ? own : appeared);
}

void LaunchedServers::stop(std::size_t contender) {
  Server& server = servers_[contender];
  if (server.process) look_at(server);
  client_.close_connections();
  server.process.reset();
  if (running_ == contender) running_.reset();
}

void LaunchedServers::stop_all() {
  for (std::size_t i = 0; i < servers_.size(); ++i) stop(i);
}

std::int64_t LaunchedServers::loaded() const {
  return std::ranges::count_if(servers_, [](const Server& one) { return one.process != nullptr; });
}

void LaunchedServers::give_up(std::size_t contender, Cause cause, const std::string& what) {
  const std::string log = observer_.secrets().scrub(servers_[contender].process->end_of_log());
  stop(contender);
  fail(cause, "{}{}", what, log.empty() ? "" : "; its log ends: " + log);
}

}  // namespace infermeter
