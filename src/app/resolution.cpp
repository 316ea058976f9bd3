#include "app/resolution.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "app/devices.hpp"
#include "backends/cpp/target.hpp"
#include "backends/kind.hpp"
#include "base/text.hpp"
#include "convert/revision.hpp"
#include "device/gpu.hpp"
#include "sys/installation.hpp"

namespace infermeter {
namespace {

/// Holds a contender whose device may still be open.
struct Candidate {
  ResolvedContender resolved;
  Runtime runtime;
  bool automatic = false;
};

/// Keys such as `provider=cpu` overrule `--device`, as keys overrule flags everywhere.
void choose_device(const RunPlan& plan, const BackendKind& kind, Candidate& candidate) {
  BackendSpec& spec = candidate.resolved.launch.spec;
  const bool own = spec.settings.contains("device");
  const DeviceChoice choice =
      require_device(setting(spec.settings, "device", plan.device), own ? "device" : "--device");
  const std::optional<bool> wants_gpu = kind.wants_gpu(spec.settings);
  candidate.automatic = choice.automatic && !wants_gpu;
  if (wants_gpu == false) return;
  spec.gpu = choice.gpu;
  if (wants_gpu != true || spec.gpu) return;
  const std::string needs = kind.wants_gpu({}) == true
                                ? (kind.name == "cuda" ? "a kernel for CUDA" : kind.name) + " needs"
                                : "its keys need";
  if (!choice.automatic) reject("{} a GPU, but the device is cpu", needs);
  if (survey_gpus().gpus.empty()) reject("{} a CUDA GPU: {}", needs, survey_gpus().why_none);
  spec.gpu = 0;
}

Candidate candidate_for(const RunPlan& plan, const ContenderPlan& contender,
                        PythonLaunches& launches) {
  const BackendKind& kind = backend_named(convert::backend_of(contender));
  Candidate candidate;
  Launch& launch = candidate.resolved.launch;
  launch.spec = {kind.name, contender.target, contender.settings, {}, plan.timing, plan.seed, {},
                 {}};
  convert::Source source = convert::source_of(contender);
  launch.spec.target = std::move(source.target);
  launch.spec.revision = std::move(source.revision);
  // The worker of a revision has another current folder, and all solve the work tree's problem.
  if (launch.spec.revision && contender.settings.contains("problem"))
    launch.spec.settings["problem"] = std::filesystem::absolute(contender.settings.at("problem"));
  const PythonEnvironment* python = find_python(setting(contender.settings, "python", plan.python));
  candidate.resolved.python = python;
  try {
    candidate.resolved.route = convert::route_for(contender);
    choose_device(plan, kind, candidate);
    // A library that is built already needs no compiler.
    const auto kernel = cpp::kernel_target(contender.target);
    candidate.runtime = kernel && kernel->is_library()
                            ? Runtime{{}, {}, kernel->is_for_gpu(), "build the library with nvcc"}
                            : kind.locate(contender.settings, python);
  } catch (const Error& error) {
    candidate.resolved.obstacle = error;
    return candidate;
  }
  launch.spec.library = candidate.runtime.location;
  if (python != nullptr) launch.spec.paths = python->paths;
  launch.command = worker_command(std::nullopt);
  if (kind.runs_in_python && python != nullptr) launch = launches.make(*python, launch.spec, &kind);
  return candidate;
}

/// `auto` means the GPU if every contender that it applies to can use it, so that like meets like.
void settle_automatic(std::vector<Candidate>& candidates, std::vector<Warning>& warnings) {
  const auto open = [](const Candidate& candidate) {
    return candidate.automatic && !candidate.resolved.obstacle;
  };
  if (std::ranges::none_of(candidates, open) || survey_gpus().gpus.empty()) return;
  const auto unable = std::ranges::find_if(candidates, [&](const Candidate& candidate) {
    return open(candidate) && !candidate.runtime.has_cuda;
  });
  if (unable != candidates.end()) {
    warnings.push_back(
        {WarningCode::gpu_unused,
         fmt::format("there is a GPU, but this {} cannot use it, so --device auto means "
                     "the CPU. To use the GPU, {}.",
                     unable->resolved.launch.spec.backend, unable->runtime.how_to_get_cuda)});
    return;
  }
  for (Candidate& candidate : candidates) {
    if (open(candidate)) candidate.resolved.launch.spec.gpu = 0;
  }
}

/// Says why the contender's keys rule each other out, if they do and `--vary` chose one of them.
std::optional<std::string> varied_conflict(const ContenderPlan& contender) {
  const std::set<std::string>& varied = contender.varied;
  if (auto conflict = convert::precision_conflict(contender))
    return varied.contains("backend") || varied.contains("dtype") || varied.contains("quantize")
               ? conflict
               : std::nullopt;
  if (varied.contains("device") && lower(setting(contender.settings, "device")) == "cpu" &&
      backend_named(convert::backend_of(contender)).wants_gpu(contender.settings) == true)
    return "it needs a GPU, but its device is cpu";
  return std::nullopt;
}

}  // namespace

bool names_model_file(const std::string& target) {
  std::error_code ignored;
  const auto colon = target.rfind(':');
  return std::filesystem::is_regular_file(target, ignored) ||
         std::filesystem::is_regular_file(target + "/config.json", ignored) ||
         (colon != std::string::npos && target.find('@', colon) == std::string::npos &&
          std::filesystem::is_regular_file(target.substr(0, colon), ignored));
}

void name_kernelbench_problem(std::vector<ContenderPlan>& contenders) {
  std::string problem;
  std::set<Settings> variants;
  for (ContenderPlan& contender : contenders) {
    if (!contender.target.ends_with(".py")) continue;
    if (problem.empty()) problem = setting(contender.settings, "problem", contender.target);
    // A file that holds both the problem and a solution is named twice.
    if (contender.target != problem || !variants.insert(contender.settings).second)
      contender.settings.try_emplace("problem", problem);
  }
}

void skip_impossible(RunPlan& plan) {
  std::vector<ContenderPlan> kept;
  std::vector<std::string> skipped;
  for (const ContenderPlan& contender : plan.contenders) {
    if (const auto conflict = varied_conflict(contender)) {
      skipped.push_back(
          fmt::format("{} is skipped: {}.{}", contender.name, *conflict,
                      kept.empty() ? " The first contender that is left is the baseline." : ""));
    } else {
      kept.push_back(contender);
    }
  }
  if (kept.empty()) return;
  plan.contenders = std::move(kept);
  plan.skipped = std::move(skipped);
}

std::vector<Key> model_keys(const std::string& target) {
  std::vector<Key> keys = convert::keys_of(target);
  keys.push_back({"cache", Key::Type::choice, {"warm", "cold"}});
  keys.push_back({"device", Key::Type::text, {}});
  keys.push_back({"python", Key::Type::text, {}});
  if (convert::takes_revision(target)) keys.push_back({"rev"});
  return keys;
}

KeysOf model_keys_for(const ContenderFlags& flags) {
  const std::string typed =
      lower(join(flags.targets, "@") + "@" + join(flags.vary, "@") + "@" + join(flags.set, "@"));
  const bool names_openvino = std::ranges::any_of(split(typed, '@'), [](const std::string& part) {
    const auto start = part.find("backend=");
    return start != std::string::npos && contains(part.substr(start), "openvino");
  });
  return [names_openvino](const std::string& target) {
    std::vector<Key> keys = model_keys(target);
    if (names_openvino && has_extension(target, ".onnx"))
      std::ranges::find(keys, "dtype", &Key::name)->choices.emplace_back("bf16");
    return keys;
  };
}

std::vector<std::string> worker_command(const std::optional<std::string>& python) {
  const Installation& here = installation();
  if (!python) return {here.program, "__worker"};
  return {*python, "-u", here.python_package + "/_worker.py", here.library};
}

Launch PythonLaunches::make(const PythonEnvironment& python, BackendSpec spec,
                            const BackendKind* kind) {
  Launch launch{worker_command(python.executable), std::move(spec)};
  if (!fork_ || kind == nullptr || kind->parent_arguments == nullptr) return launch;
  std::vector<std::string> command = launch.command;
  for (const std::string& argument : kind->parent_arguments(launch.spec))
    command.push_back(argument);
  auto& parent = parents_[command];
  if (!parent) parent = std::make_shared<ForkParent>(command);
  launch.parent = parent;
  return launch;
}

std::map<std::string, std::string> model_files(const RunPlan& plan) {
  std::set<std::string> checked;
  std::map<std::string, std::string> files;
  for (const ContenderPlan& contender : plan.contenders) {
    std::error_code ignored;
    if (const std::string weights = setting(contender.settings, "weights");
        std::filesystem::is_regular_file(weights, ignored))
      files[weights] = weights;
    if (const std::string problem = setting(contender.settings, "problem"); !problem.empty())
      files[problem] = problem;
    const convert::Source source = convert::source_of(contender);
    if (!checked.insert(source.target).second) continue;
    const auto for_user = [&](std::string_view text) {
      return source.revision ? convert::with_git_paths(text, *source.revision) : std::string(text);
    };
    try {
      for (const std::string& file : backend_for(source.target).check(source.target))
        files[for_user(file)] = file;
    } catch (const Error& error) {
      Error named(error.cause(), for_user(error.what()));
      named.blame({.value = contender.target});
      throw Error(named);
    }
  }
  return files;
}

Resolution resolve_contenders(const RunPlan& plan, const PythonLaunches* launches) {
  std::ignore = require_device(plan.device, "--device");
  Resolution resolution{launches != nullptr ? *launches : PythonLaunches(plan.schedule.fork)};
  for (const std::string& sentence : plan.skipped)
    resolution.warnings.push_back({WarningCode::skipped, sentence});
  std::vector<Candidate> candidates;
  candidates.reserve(plan.contenders.size());
  for (const ContenderPlan& contender : plan.contenders)
    candidates.push_back(candidate_for(plan, contender, resolution.launches));
  settle_automatic(candidates, resolution.warnings);
  for (Candidate& candidate : candidates) {
    const BackendSpec& spec = candidate.resolved.launch.spec;
    if (spec.gpu && !candidate.resolved.obstacle && !candidate.runtime.has_cuda) {
      candidate.resolved.obstacle.emplace(
          Cause::input, fmt::format("this {} cannot use a GPU; {}, or pass --device cpu",
                                    spec.backend, candidate.runtime.how_to_get_cuda));
    }
    resolution.contenders.push_back(std::move(candidate.resolved));
  }
  return resolution;
}

}  // namespace infermeter
