#include "app/suite/installed_runtimes.hpp"

#include <algorithm>
#include <filesystem>

#include "app/environment.hpp"
#include "app/resolution.hpp"
#include "backends/kind.hpp"
#include "backends/torch/zoos.hpp"
#include "device/cores.hpp"
#include "device/gpu.hpp"
#include "device/host.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

/// Gathers what the digest is made of.
struct Inventory {
  InstalledRuntimes runtimes;
  std::set<std::string> others;

  void add_package(const PythonEnvironment* python, const char* module) {
    if (const PythonPackage* package = python != nullptr ? python->package(module) : nullptr)
      runtimes.versions.emplace(module, package->version);
  }

  void add_gpus() {
    for (const GpuInfo& gpu : survey_gpus().gpus)
      others.insert(fmt::format("{} {} {}", gpu.name, gpu.cuda, gpu.driver.value_or("")));
  }

  void add_contender(const ResolvedContender& resolved) {
    if (resolved.obstacle) throw Error(*resolved.obstacle);
    const BackendSpec& spec = resolved.launch.spec;
    const BackendKind& kind = backend_named(spec.backend);
    const Runtime runtime = kind.locate(spec.settings, resolved.python);
    if (!runtime.version.empty()) {
      runtimes.versions.emplace(kind.name, runtime.version);
    } else if (!kind.runs_in_python) {
      others.insert(sha256(MappedFile(runtime.location, "the runtime's library").bytes()));
    }
    if (kind.runs_in_python) runtimes.versions.emplace("python", resolved.python->version);
    if (const auto zoo = torch::zoo_of(spec.target)) add_package(resolved.python, zoo->c_str());
    if (resolved.route.exports) {
      for (const char* tool : {"torch", "onnx", "onnxscript"}) add_package(resolved.python, tool);
    }
    if (!resolved.route.precision.empty()) {
      for (const char* tool : {"onnx", "onnxruntime"}) add_package(resolved.python, tool);
    }
    if (spec.gpu) add_gpus();
  }

  void add_operations(const OpsPlan& plan) {
    others.insert(version());
    if (plan.device != "cpu") add_gpus();
    const PythonEnvironment* python = find_python(plan.python);
    for (const ContenderPlan& contender : plan.contenders) {
      if (const std::string backend = setting(contender.settings, "backend", "native");
          backend != "native")
        runtimes.versions.emplace(backend, backend_named(backend).locate({}, python).version);
    }
    if (python == nullptr) return;
    // These packages bring the libraries of `matmul`, and their records are named by version.
    for (const std::string& path : python->paths) {
      for (const char* package : {"numpy-", "nvidia_cublas"}) {
        for (const std::string& record : files_starting_with(path, package))
          others.insert(std::filesystem::path(record).filename());
      }
    }
  }
};

}  // namespace

bool InstalledRuntimes::has(const std::string& runtime, const std::string& version) const {
  const auto release = [](const std::string& text) { return text.substr(0, text.find('+')); };
  return std::ranges::any_of(versions, [&](const auto& one) {
    return one.first == runtime && release(one.second) == release(version);
  });
}

bool InstalledRuntimes::uses(const std::string& runtime) const {
  return std::ranges::any_of(versions, [&](const auto& one) { return one.first == runtime; });
}

std::optional<InstalledRuntimes> installed_runtimes(const Plan& plan) {
  if (std::holds_alternative<LoadPlan>(plan)) return std::nullopt;
  Inventory inventory;
  try {
    const RunPlan* models = std::get_if<TunePlan>(&plan);
    if (models == nullptr) models = std::get_if<RunPlan>(&plan);
    if (models != nullptr) {
      for (const ResolvedContender& resolved : resolve_contenders(*models).contenders)
        inventory.add_contender(resolved);
    } else {
      inventory.add_operations(std::get<OpsPlan>(plan));
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  std::string text = fmt::format("{} {}", describe_cpu().model, usable_threads());
  for (const auto& [name, number] : inventory.runtimes.versions)
    text += fmt::format("\n{} {}", name, number);
  for (const std::string& other : inventory.others) text += "\n" + other;
  inventory.runtimes.digest = sha256(text).substr(0, 16);
  return std::move(inventory.runtimes);
}

}  // namespace infermeter
