#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "measure/worker.hpp"
#include "measure/workers/fork_parent.hpp"

namespace infermeter {

struct Launch {
  std::vector<std::string> command;  ///< The program must end up in `serve`.
  BackendSpec spec;
  bool alone = false;  ///< With nobody to disturb, it is not suspended, which also suits profilers.
  std::shared_ptr<ForkParent>
      parent;  ///< If it can, this forks the worker, and `command` is unused.
};

/// Starts a worker in a process of its own. What it prints goes to `on_output`;
/// `on_wait` is called several times a second during a long step.
[[nodiscard]] std::unique_ptr<Worker> start_worker(
    const Launch& launch, std::function<void(const std::string&)> on_output,
    std::function<void()> on_wait);

}  // namespace infermeter
