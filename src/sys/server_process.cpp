#include "sys/server_process.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <random>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

constexpr std::size_t log_bytes_kept = 2000;
constexpr std::size_t log_lines_shown = 6;
constexpr Seconds time_to_end{3};

/// The mark is a variable's name, so that a server which is itself started by one keeps both.
std::string new_mark() {
  std::random_device entropy;
  return fmt::format("INFERMETER_SERVER_{:08X}{:08X}", entropy(), entropy());
}

/// A process that renames itself may overwrite its environment, but then it has its group.
std::vector<pid_t> processes_with(const std::string& mark, pid_t group) {
  std::vector<pid_t> found;
  std::error_code ignored;
  for (std::filesystem::directory_iterator at("/proc", ignored), end; at != end;
       at.increment(ignored)) {
    const auto pid = static_cast<pid_t>(to_integer(at->path().filename().string()).value_or(0));
    if (pid > 1 &&
        (::getpgid(pid) == group || contains(read_or_empty(at->path() / "environ"), mark + "=")))
      found.push_back(pid);
  }
  return found;
}

}  // namespace

std::vector<std::uint16_t> free_ports(std::size_t count) {
  std::vector<Descriptor> held;
  std::vector<std::uint16_t> ports;
  while (ports.size() < count) {
    const int socket = held.emplace_back(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(socket, generic, size) != 0 || ::getsockname(socket, generic, &size) != 0)
      fail(Cause::runtime, "cannot find a free port: {}", system_message());
    ports.push_back(ntohs(address.sin_port));
  }
  return ports;
}

ServerProcess::ServerProcess(std::vector<std::string> words)
    : mark_(new_mark()),
      reaper_({"__reap_marked", mark_}),
      group_(Command{std::move(words),
                     {{output_.descriptor(), STDOUT_FILENO}, {output_.descriptor(), STDERR_FILENO}},
                     {{mark_, "1"}}}) {}

ServerProcess::~ServerProcess() {
  resume();
  ::kill(-group_.leader(), SIGTERM);
  std::ignore = group_.ending(time_to_end);
}

void ServerProcess::signal_all(int signal) const {
  // The list may be old, so a number outside the group counts only while it still has the mark.
  for (const pid_t pid : processes_) {
    if (::getpgid(pid) != group_.leader() &&
        contains(read_or_empty(fmt::format("/proc/{}/environ", pid)), mark_))
      ::kill(pid, signal);
  }
}

void ServerProcess::suspend() {
  group_.suspend();
  signal_all(SIGSTOP);
}

void ServerProcess::resume() const {
  signal_all(SIGCONT);
  group_.resume();
}

std::optional<std::string> ServerProcess::ending(Seconds patience) const {
  const auto ending = group_.ending(patience);
  if (!ending) return std::nullopt;
  return ending->signal != 0 ? fmt::format("was ended by signal {}", ending->signal)
                             : fmt::format("ended with status {}", ending->status);
}

std::string ServerProcess::end_of_log() {
  log_ += output_.take(log_bytes_kept);
  log_.erase(0, log_.size() - std::min(log_.size(), log_bytes_kept));
  std::vector<std::string> lines = split(replace_all(log_, "\r", "\n"), '\n');
  std::erase(lines, "");
  return join(std::span(lines).last(std::min(lines.size(), log_lines_shown)), " | ");
}

const std::vector<pid_t>& ServerProcess::find_processes() {
  return processes_ = processes_with(mark_, group_.leader());
}

std::int64_t ServerProcess::peak_memory() const {
  std::int64_t bytes = 0;
  for (const pid_t pid : processes_) {
    for (const std::string& line :
         split(read_or_empty(fmt::format("/proc/{}/status", pid)), '\n')) {
      if (line.starts_with("VmHWM:"))
        bytes += 1024 * std::strtoll(&line[std::strlen("VmHWM:")], nullptr, 10);
    }
  }
  return bytes;
}

int reap_marked_when_orphaned(const std::string& mark) {
  if (!mark.starts_with("INFERMETER_SERVER_")) return 1;
  wait_until_orphaned();
  // A process that is just starting shows its environment a moment late, and may start another.
  constexpr int most_sweeps = 100;
  for (int sweep = 0, empty = 0; sweep < most_sweeps && empty < 2; ++sweep) {
    const std::vector<pid_t> found = processes_with(mark, -2);
    for (const pid_t pid : found) ::kill(pid, SIGKILL);
    empty = found.empty() ? empty + 1 : 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return 0;
}

}  // namespace infermeter
