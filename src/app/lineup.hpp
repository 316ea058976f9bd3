#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/contenders.hpp"
#include "core/error.hpp"
#include "core/result.hpp"
#include "measure/worker_process.hpp"

namespace infermeter {

/// A contender with its runtime and device decided, or the reason why it cannot start.
struct Starter {
  Launch launch;
  std::optional<Error> obstacle;
};

struct Lineup {
  std::vector<Starter> starters;
  std::vector<std::string> files;  ///< That the models are made of.
  std::vector<Warning> warnings;
};

/// The keys that a target of `infermeter run` accepts.
[[nodiscard]] std::vector<Key> model_keys(const std::string& target);

/// Refuses files that are not models. An absent runtime costs only the contenders that need it.
[[nodiscard]] Lineup line_up(const RunPlan& plan);

/// The command that starts a worker: this program, or `python` with our library loaded into it.
[[nodiscard]] std::vector<std::string> worker_command(const std::optional<std::string>& python);

}  // namespace infermeter
