#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/uncopyable.hpp"
#include "base/units.hpp"
#include "sys/descriptor.hpp"

namespace infermeter {

[[nodiscard]] std::pair<Descriptor, Descriptor> socket_pair();

/// Sends one byte with copies of the descriptors, and says whether that worked.
[[nodiscard]] bool send_descriptors(int socket, std::array<int, 2> descriptors);

struct Command {
  std::vector<std::string> arguments;
  /// These are pairs of our descriptor and the number that it has in the child. Standard input is
  /// empty unless it is given here.
  std::vector<std::pair<int, int>> descriptors;
  /// The child gets these variables where this process does not set them.
  std::map<std::string, std::string> defaults;
};

/// This program, started again to end other processes when this one has ended, however that was.
class Reaper : Uncopyable {
 public:
  explicit Reaper(std::vector<std::string> arguments);
  /// Lets it do its work, and waits for that.
  ~Reaper();

 private:
  pid_t pid_ = 0;
  Descriptor lifeline_;
};

/// Returns, in a reaper, when its owner has let go of it.
void wait_until_orphaned();

/// This owns a child and everything that it starts, as one process group. None of them outlives
/// this object or, however that ends, this program.
class ProcessGroup : Uncopyable {
 public:
  explicit ProcessGroup(const Command& command);
  /// Takes over a child that leads a group of its own.
  explicit ProcessGroup(pid_t leader);
  ~ProcessGroup();

  [[nodiscard]] pid_t leader() const { return leader_; }

  /// Returns once every thread of the child has stopped.
  void suspend() const;
  void resume() const;

  struct Ending {
    int signal = 0;  ///< It is zero if the child exited.
    int status = 0;
  };
  /// Returns how the child ended, waiting up to `patience` for that.
  [[nodiscard]] std::optional<Ending> ending(Seconds patience = {}) const;

 private:
  pid_t leader_ = 0;
  std::optional<Reaper> reaper_;
};

/// This is the body of `infermeter __reap GROUP`: kills the group when standard input closes. A
/// suspended process cannot notice that its parent has died, and the parent-death signal misses
/// grandchildren.
[[nodiscard]] int reap_when_orphaned(pid_t group);

/// Keeps what a child prints in memory. Children never block on it, and never wake the parent.
class CapturedOutput {
 public:
  CapturedOutput();
  [[nodiscard]] int descriptor() const { return file_.get(); }
  /// Returns the last `limit` bytes of what was written since the previous call.
  [[nodiscard]] std::string take(std::size_t limit) const;

 private:
  Descriptor file_;
};

struct Finished {
  bool succeeded = false;
  std::string output;
  std::string errors;
};

/// Runs a command to its end, and calls `on_wait` several times a second until then.
[[nodiscard]] Finished run_to_end(std::vector<std::string> arguments, Seconds timeout,
                                  const std::function<void()>& on_wait = {});

/// Runs a command to its end and returns its standard output. Fails with its standard error.
[[nodiscard]] std::string run_and_capture(std::vector<std::string> arguments, Seconds timeout);

}  // namespace infermeter
