#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sys/process.hpp"

namespace infermeter {

/// Returns `count` different ports of 127.0.0.1 on which nothing listens now.
[[nodiscard]] std::vector<std::uint16_t> free_ports(std::size_t count);

/// Owns a server and all that it starts. Servers start helpers in sessions of their own, so these
/// are known by a mark in their environment as well as by their group.
class ServerProcess : Uncopyable {
 public:
  explicit ServerProcess(std::vector<std::string> words);
  /// Asks the server to end, and kills what is left after a few seconds.
  ~ServerProcess();

  void suspend();
  void resume() const;

  /// Says how the server ended, as in "ended with status 1", waiting up to `patience` for that.
  [[nodiscard]] std::optional<std::string> ending(Seconds patience = {}) const;
  /// Returns the last lines that it has printed.
  [[nodiscard]] std::string end_of_log();
  /// Looks for its processes anew, and returns them.
  const std::vector<pid_t>& find_processes();
  /// Returns the sum of the highest resident memory of the processes that were last found.
  [[nodiscard]] std::int64_t peak_memory() const;

 private:
  void signal_all(int signal) const;

  std::string mark_;
  CapturedOutput output_;
  std::string log_;
  Reaper reaper_;  ///< It starts before the server, so that no moment is left unwatched.
  ProcessGroup group_;
  std::vector<pid_t> processes_;
};

/// This is the body of `infermeter __reap_marked MARK`: it kills the processes with that mark when
/// standard input closes.
[[nodiscard]] int reap_marked_when_orphaned(const std::string& mark);

}  // namespace infermeter
