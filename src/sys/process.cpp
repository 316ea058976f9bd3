#include "sys/process.hpp"

#include <fcntl.h>
#include <linux/memfd.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/installation.hpp"
#include "sys/interrupt.hpp"
#include "sys/variables.hpp"

namespace infermeter {
namespace {

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> variables_for(const Command& command) {
  std::vector<std::string> variables;
  for (char* const* entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  for (const auto& [name, value] : command.defaults) {
    if (!variable(name.c_str()).empty()) continue;
    std::erase(variables, name + "=");
    variables.push_back(name + "=" + value);
  }
  return variables;
}

/// Starts the command as the leader of a new group, which also keeps the terminal's Ctrl-C from it.
pid_t spawn(const Command& command) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> variables = variables_for(command);
  const std::vector<char*> argv = null_terminated(arguments);
  const std::vector<char*> envp = null_terminated(variables);

  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // The copies have high numbers, so that placing one descriptor cannot overwrite the source of the
  // next.
  std::vector<Descriptor> copies;
  for (const auto& [ours, theirs] : command.descriptors) {
    copies.emplace_back(::fcntl(ours, F_DUPFD_CLOEXEC, 10));
    ::posix_spawn_file_actions_adddup2(&actions, copies.back().get(), theirs);
  }
  posix_spawnattr_t attributes{};
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t pid = 0;
  const int code = ::posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), envp.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code != 0) fail(Cause::runtime, "cannot start '{}': {}", arguments[0], system_message(code));
  return pid;
}

void collect(pid_t pid) {
  while (::waitpid(pid, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail(Cause::runtime, "cannot create a socket: {}", system_message());
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool send_descriptors(int socket, std::array<int, 2> descriptors) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptors)> control{};
  const msghdr message{.msg_iov = &data,
                       .msg_iovlen = 1,
                       .msg_control = control.data(),
                       .msg_controllen = control.size()};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = {CMSG_LEN(sizeof descriptors), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), descriptors.data(), sizeof descriptors);
  return ::sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

Reaper::Reaper(std::vector<std::string> arguments) {
  auto [watched, lifeline] = socket_pair();
  lifeline_ = std::move(lifeline);
  arguments.insert(arguments.begin(), installation().program);
  pid_ = spawn({std::move(arguments), {{watched.get(), STDIN_FILENO}}});
}

// It leaves by itself, since profilers that follow children expect them to say goodbye.
Reaper::~Reaper() {
  ::shutdown(lifeline_.get(), SHUT_RDWR);
  collect(pid_);
}

ProcessGroup::ProcessGroup(const Command& command) : ProcessGroup(spawn(command)) {}

ProcessGroup::ProcessGroup(pid_t leader) : leader_(leader) {
  try {
    reaper_.emplace(std::vector<std::string>{"__reap", std::to_string(leader_)});
  } catch (const Error&) {
    ::kill(-leader_, SIGKILL);
    collect(leader_);
    throw;
  }
}

ProcessGroup::~ProcessGroup() {
  // The leader is collected last, so its number cannot be reused while signals may go to it.
  ::kill(-leader_, SIGKILL);
  ::kill(leader_, SIGKILL);
  reaper_.reset();
  collect(leader_);
}

void ProcessGroup::suspend() const {
  if (::kill(-leader_, SIGSTOP) != 0) return;
  siginfo_t info{};
  while (::waitid(P_PID, static_cast<id_t>(leader_), &info, WSTOPPED | WEXITED | WNOWAIT) < 0 &&
         errno == EINTR) {
  }
}

void ProcessGroup::resume() const { ::kill(-leader_, SIGCONT); }

std::optional<ProcessGroup::Ending> ProcessGroup::ending(Seconds patience) const {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;;) {
    siginfo_t info{};
    ::waitid(P_PID, static_cast<id_t>(leader_), &info, WEXITED | WNOHANG | WNOWAIT);
    if (info.si_pid != 0) {
      return info.si_code == CLD_EXITED ? Ending{0, info.si_status} : Ending{info.si_status, 0};
    }
    if (std::chrono::steady_clock::now() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void wait_until_orphaned() {
  char byte = 0;
  while (::read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR) {
  }
}

int reap_when_orphaned(pid_t group) {
  wait_until_orphaned();
  if (group > 1) ::kill(-group, SIGKILL);
  return 0;
}

// The wheel's glibc has no function for this system call yet.
CapturedOutput::CapturedOutput()
    : file_(static_cast<int>(::syscall(__NR_memfd_create, "output", MFD_CLOEXEC))) {
  if (!file_ || ::fcntl(file_.get(), F_SETFL, O_APPEND) != 0) {
    fail(Cause::runtime, "cannot capture a child's output: {}", system_message());
  }
}

std::string CapturedOutput::take(std::size_t limit) const {
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0 || status.st_size == 0) return {};
  std::string text(std::min(limit, static_cast<std::size_t>(status.st_size)), '\0');
  const ssize_t size =
      ::pread(file_.get(), text.data(), text.size(), status.st_size - std::ssize(text));
  if (size < 0 || ::ftruncate(file_.get(), 0) != 0) return {};
  text.resize(static_cast<std::size_t>(size));
  return text;
}

Finished run_to_end(std::vector<std::string> arguments, Seconds timeout,
                    const std::function<void()>& on_wait) {
  constexpr std::size_t most_bytes = 1U << 30U;
  const CapturedOutput output;
  const CapturedOutput errors;
  const Command command{
      std::move(arguments),
      {{output.descriptor(), STDOUT_FILENO}, {errors.descriptor(), STDERR_FILENO}}};
  const ProcessGroup child(command);
  constexpr Seconds step{0.1};
  for (Seconds waited{}; waited < timeout; waited += step) {
    throw_if_interrupted();
    const auto ending = child.ending(step);
    if (ending) {
      return {ending->signal == 0 && ending->status == 0, output.take(most_bytes),
              errors.take(most_bytes)};
    }
    if (on_wait) on_wait();
  }
  fail(Cause::timeout, "'{}' did not finish in {}", command.arguments[0], format_duration(timeout));
}

std::string run_and_capture(std::vector<std::string> arguments, Seconds timeout) {
  const std::string program = arguments.at(0);
  Finished run = run_to_end(std::move(arguments), timeout);
  if (run.succeeded) return std::move(run.output);
  run.errors.erase(0, run.errors.size() - std::min<std::size_t>(run.errors.size(), 1000));
  fail(Cause::runtime, "'{}' failed: {}", program, trim(run.errors));
}

}  // namespace infermeter
