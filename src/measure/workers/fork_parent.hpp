#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sys/process.hpp"

namespace infermeter {

/// Returns the command for a worker or its parent, which gets `output` for what it prints, and
/// `channel` to be spoken to.
[[nodiscard]] Command command_with_channel(std::vector<std::string> arguments, int output,
                                           int channel);

/// This is a Python process that has imported a runtime and does nothing but fork workers, which
/// spares each of them seconds of importing. python/infermeter/_fork_parent.py is its other side.
class ForkParent : Uncopyable {
 public:
  explicit ForkParent(std::vector<std::string> command) : command_(std::move(command)) {}

  /// Starts it, unless that has been done, and does not wait for its imports.
  void start();
  /// Returns a new worker, which is this program's own child, or null if the runtime cannot be
  /// forked safely. `on_wait` is called several times a second, and may throw.
  [[nodiscard]] std::unique_ptr<ProcessGroup> fork(int output, int channel,
                                                   const std::function<void()>& on_wait);
  /// Returns what it has printed since the previous call.
  [[nodiscard]] std::string take_output() const { return output_.take(1U << 16U); }

 private:
  [[nodiscard]] pid_t receive(const std::function<void()>& on_wait) const;

  std::vector<std::string> command_;  ///< It is empty once the parent has been started.
  CapturedOutput output_;
  Descriptor socket_;
  std::unique_ptr<ProcessGroup> process_;
  bool ready_ = false;
};

}  // namespace infermeter
