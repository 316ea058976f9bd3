#include "backends/python/environment.hpp"

#include <filesystem>

#include "formats/archive.hpp"
#include "sys/installation.hpp"
#include "sys/process.hpp"
#include "sys/variables.hpp"

namespace infermeter {

INFERMETER_FIELDS(PythonPackage, folder, version)
INFERMETER_FIELDS(PythonEnvironment, executable, version, paths, packages)

namespace {

namespace fs = std::filesystem;

PythonEnvironment probe(const std::string& interpreter) {
  const std::string output =
      run_and_capture({interpreter, installation().python_package + "/_probe.py"}, Seconds{60});
  // The answer is the last line, since start-up hooks in an environment may print before it.
  const Json answer = parse_trusted_json(split(trim(output), '\n').back(), false);
  if (!answer.is_object() || !answer.contains("executable"))
    reject("it does not answer as Python does");
  PythonEnvironment environment;
  from_document(answer, environment);
  return environment;
}

std::optional<PythonEnvironment> search(const std::string& requested) {
  std::error_code ignored;
  if (!requested.empty()) {
    try {
      return probe(fs::is_directory(requested, ignored) ? requested + "/bin/python" : requested);
    } catch (const Error& error) {
      reject("cannot use the Python at '{}': {}", requested, error.what());
    }
  }
  const fs::path folder = fs::path(installation().program).parent_path();
  std::vector<std::string> candidates{"python3", "python"};
  // Only an environment that we were installed into comes first; /usr/bin's Python is no choice.
  if (fs::exists(folder / "../pyvenv.cfg", ignored) ||
      fs::exists(folder / "../conda-meta", ignored)) {
    candidates.insert(candidates.begin(), folder / "python3");
  }
  for (const std::string& candidate : candidates) {
    try {
      return probe(candidate);
    } catch (const Error&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace

const PythonPackage* PythonEnvironment::package(const std::string& module) const {
  const auto found = packages.find(module);
  return found == packages.end() ? nullptr : &found->second;
}

std::string PythonEnvironment::install_command(const std::string& requirement) const {
  return fmt::format("{} -m pip install {}", executable, requirement);
}

const PythonEnvironment* find_python(std::string requested) {
  if (requested.empty()) requested = variable("INFERMETER_PYTHON");
  static std::map<std::string, std::optional<PythonEnvironment>> known;
  if (!known.contains(requested)) known.emplace(requested, search(requested));
  const auto& environment = known.at(requested);
  return environment ? &*environment : nullptr;
}

}  // namespace infermeter
