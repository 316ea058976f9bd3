#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/python/environment.hpp"
#include "measure/backend.hpp"
#include "plan/contenders.hpp"

namespace infermeter {

/// A runtime as it is installed.
struct Runtime {
  std::string version;
  std::string location;  ///< Its library or its package.
  bool has_cuda = false;
  std::string how_to_get_cuda;
};

/// What the program knows about a backend without loading it.
struct BackendKind {
  std::string name;
  std::string forms;  ///< The targets that it takes, in words.
  bool runs_in_python = false;

  bool (*accepts)(const std::string& target) = nullptr;
  std::vector<Key> (*keys)(const std::string& target) = nullptr;
  /// Refuses a target that is plainly not a model. Returns the files that it is made of.
  std::vector<std::string> (*check)(const std::string& target) = nullptr;
  /// Refuses with what to install. `python` is null where there is none.
  Runtime (*locate)(const Settings& settings, const PythonEnvironment* python) = nullptr;
  /// Whether the keys call for a GPU, rule it out, or leave it open.
  std::optional<bool> (*wants_gpu)(const Settings& settings) = nullptr;
  /// In the worker.
  std::unique_ptr<Backend> (*create)(const BackendSpec& spec) = nullptr;
};

[[nodiscard]] const std::vector<BackendKind>& backend_kinds();
[[nodiscard]] const BackendKind& backend_named(const std::string& name);
/// Refuses a target that no backend takes.
[[nodiscard]] const BackendKind& backend_for(const std::string& target);

}  // namespace infermeter
