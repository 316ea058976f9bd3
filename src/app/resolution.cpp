#include "app/resolution.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "app/devices.hpp"
#include "backends/kind.hpp"
#include "base/text.hpp"
#include "device/gpu.hpp"
#include "sys/installation.hpp"

namespace infermeter {
namespace {

/// A starter whose device may still be open.
struct Draft {
  ResolvedContender resolved;
  Runtime runtime;
  bool automatic = false;
};

/// Keys such as `provider=cpu` overrule `--device`, as keys overrule flags everywhere.
void choose_device(const RunPlan& plan, const BackendKind& kind, Draft& draft) {
  BackendSpec& spec = draft.resolved.launch.spec;
  const bool own = spec.settings.contains("device");
  const DeviceChoice choice =
      parse_device(setting(spec.settings, "device", plan.device), own ? "device" : "--device");
  const std::optional<bool> wants_gpu = kind.wants_gpu(spec.settings);
  draft.automatic = choice.automatic && !wants_gpu;
  if (wants_gpu == false) return;
  spec.gpu = choice.gpu;
  if (wants_gpu != true || spec.gpu) return;
  const std::string needs = kind.wants_gpu({}) == true ? kind.name + " needs" : "its keys need";
  if (!choice.automatic) reject("{} a GPU, but the device is cpu", needs);
  if (survey_gpus().gpus.empty()) reject("{} a CUDA GPU: {}", needs, survey_gpus().why_none);
  spec.gpu = 0;
}

Draft draft_for(const RunPlan& plan, const ContenderPlan& contender) {
  const BackendKind& kind = backend_named(convert::backend_of(contender));
  Draft draft;
  Launch& launch = draft.resolved.launch;
  launch.spec = {kind.name, contender.target, contender.settings, {}, plan.timing, plan.seed, {},
                 {}};
  const PythonEnvironment* python = find_python(setting(contender.settings, "python", plan.python));
  draft.resolved.python = python;
  try {
    draft.resolved.route = convert::route_for(contender);
    choose_device(plan, kind, draft);
    draft.runtime = kind.locate(contender.settings, python);
  } catch (const Error& error) {
    draft.resolved.obstacle = error;
    return draft;
  }
  launch.spec.library = draft.runtime.location;
  if (python != nullptr) launch.spec.paths = python->paths;
  launch.command = worker_command(
      kind.runs_in_python && python != nullptr ? std::optional(python->executable) : std::nullopt);
  return draft;
}

/// `auto` means the GPU if every contender that it applies to can use it, so that like meets like.
void settle_automatic(std::vector<Draft>& drafts, std::vector<Warning>& warnings) {
  const auto open = [](const Draft& draft) { return draft.automatic && !draft.resolved.obstacle; };
  if (std::ranges::none_of(drafts, open) || survey_gpus().gpus.empty()) return;
  const auto unable = std::ranges::find_if(
      drafts, [&](const Draft& draft) { return open(draft) && !draft.runtime.has_cuda; });
  if (unable != drafts.end()) {
    warnings.push_back(
        {WarningCode::gpu_unused,
         fmt::format("there is a GPU, but this {} cannot use it, so --device auto means "
                     "the CPU. To use the GPU, {}.",
                     unable->resolved.launch.spec.backend, unable->runtime.how_to_get_cuda)});
    return;
  }
  for (Draft& draft : drafts) {
    if (open(draft)) draft.resolved.launch.spec.gpu = 0;
  }
}

/// Why the contender's keys rule each other out, if they do and `--vary` chose one of them.
std::optional<std::string> varied_conflict(const ContenderPlan& contender) {
  const std::set<std::string>& varied = contender.varied;
  if (auto conflict = convert::precision_conflict(contender))
    return varied.contains("backend") || varied.contains("dtype") ? conflict : std::nullopt;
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
         (colon != std::string::npos && target.find('@', colon) == std::string::npos &&
          std::filesystem::is_regular_file(target.substr(0, colon), ignored));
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
  keys.push_back({"device", Key::Type::text, {}});
  keys.push_back({"python", Key::Type::text, {}});
  return keys;
}

std::vector<std::string> worker_command(const std::optional<std::string>& python) {
  const Installation& here = installation();
  if (!python) return {here.program, "__worker"};
  return {*python, "-u", here.python_package + "/_worker.py", here.library};
}

std::vector<std::string> model_files(const RunPlan& plan) {
  std::set<std::string> checked;
  std::set<std::string> files;
  for (const ContenderPlan& contender : plan.contenders) {
    std::error_code ignored;
    if (const std::string weights = setting(contender.settings, "weights");
        std::filesystem::is_regular_file(weights, ignored))
      files.insert(weights);
    if (!checked.insert(contender.target).second) continue;
    for (std::string& file : backend_for(contender.target).check(contender.target))
      files.insert(std::move(file));
  }
  return {files.begin(), files.end()};
}

Resolution resolve_contenders(const RunPlan& plan) {
  std::ignore = parse_device(plan.device, "--device");
  Resolution resolution;
  for (const std::string& sentence : plan.skipped)
    resolution.warnings.push_back({WarningCode::skipped, sentence});
  std::vector<Draft> drafts;
  drafts.reserve(plan.contenders.size());
  for (const ContenderPlan& contender : plan.contenders)
    drafts.push_back(draft_for(plan, contender));
  settle_automatic(drafts, resolution.warnings);
  for (Draft& draft : drafts) {
    const BackendSpec& spec = draft.resolved.launch.spec;
    if (spec.gpu && !draft.resolved.obstacle && !draft.runtime.has_cuda) {
      draft.resolved.obstacle.emplace(
          Cause::input, fmt::format("this {} cannot use a GPU; {}, or pass --device cpu",
                                    spec.backend, draft.runtime.how_to_get_cuda));
    }
    resolution.contenders_resolved.push_back(std::move(draft.resolved));
  }
  return resolution;
}

}  // namespace infermeter
