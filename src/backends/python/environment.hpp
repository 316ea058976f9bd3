#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace infermeter {

struct PythonPackage {
  std::string folder;
  std::string version;
};

struct PythonEnvironment {
  std::string executable;
  std::string version;
  std::vector<std::string> paths;
  std::map<std::string, PythonPackage> packages;  ///< The keys are the runtimes' module names.

  [[nodiscard]] const PythonPackage* package(const std::string& module) const;
  /// Returns a command that installs `requirement` there.
  [[nodiscard]] std::string install_command(const std::string& requirement) const;
};

/// Asks an interpreter what it has, without importing any of it. `requested` is an interpreter or
/// an environment's folder, and is refused if it does not work. When it is empty,
/// `INFERMETER_PYTHON` stands for it; without that, the Python beside this program is tried, then
/// the one on PATH, and null means that there is none.
[[nodiscard]] const PythonEnvironment* find_python(std::string requested);

}  // namespace infermeter
