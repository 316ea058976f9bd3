#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/python/environment.hpp"
#include "measure/backend.hpp"
#include "plan/contenders.hpp"

namespace infermeter {

struct Runtime {
  std::string version;
  std::string location;  ///< This is its library or its package.
  bool has_cuda = false;
  std::string how_to_get_cuda;
};

/// This is what the program knows about a backend without loading it.
struct BackendKind {
  std::string name;
  std::string forms;  ///< This describes the targets that it takes, for messages.
  bool runs_in_python = false;

  bool (*accepts)(const std::string& target) = nullptr;
  std::vector<Key> (*keys)(const std::string& target) = nullptr;
  /// Refuses a target that is plainly not a model. Returns the files that it is made of.
  std::vector<std::string> (*check)(const std::string& target) = nullptr;
  /// Refuses with what to install. `python` is null where there is none.
  Runtime (*locate)(const Settings& settings, const PythonEnvironment* python) = nullptr;
  /// Says whether the keys call for a GPU, rule it out, or leave it open.
  std::optional<bool> (*wants_gpu)(const Settings& settings) = nullptr;
  /// Makes the backend. It is called in the worker.
  std::unique_ptr<Backend> (*create)(const BackendSpec& spec) = nullptr;
  /// Returns the arguments of a parent that imports what such workers need, and then forks them.
  std::vector<std::string> (*parent_arguments)(const BackendSpec& spec) = nullptr;
};

[[nodiscard]] const std::vector<BackendKind>& backend_kinds();
[[nodiscard]] const BackendKind& backend_named(const std::string& name);
/// Refuses a target that no backend takes.
[[nodiscard]] const BackendKind& backend_for(const std::string& target);

}  // namespace infermeter
