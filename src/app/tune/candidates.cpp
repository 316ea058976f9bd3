#include "app/tune/candidates.hpp"

#include <algorithm>

#include "app/resolution.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace infermeter::tune {
namespace {

using Values = std::vector<std::string>;

Values usual_types(const std::string& backend, const Circumstances& here) {
  if (backend == "torch") {
    if (here.on_gpu) return {"", "tf32", "fp16", "bf16"};
    return here.has_bf16 ? Values{"", "bf16"} : Values{""};
  }
  if (backend == "openvino") {
    // Where the CPU has bf16, that is what OpenVINO chooses by itself.
    Values types = here.has_bf16 ? Values{"", "fp32"} : Values{""};
    if (here.has_real_inputs) types.emplace_back("int8");
    return types;
  }
  if (backend == "tensorrt" && here.has_real_inputs) return {"", "fp16", "int8"};
  return {"", here.on_gpu ? "fp16" : "int8"};
}

std::vector<TuneAxis> usual_axes(const std::string& backend, const Circumstances& here) {
  // Only its author knows what a kernel's defines may be.
  if (backend == "cpp" || backend == "cuda") return {};
  std::vector<TuneAxis> axes{{"dtype", usual_types(backend, here)}, {"compile", {"", "default"}}};
  if (here.has_images) axes.push_back({"layout", {"", "channels_last"}});
  if (here.on_gpu) {
    axes.push_back({"cuda_graph", {"", "on"}});
    return axes;
  }
  // Scales that were calibrated on noise are not fit to ship.
  if (backend != "openvino")
    axes.push_back(
        {"quantize", here.has_real_inputs ? Values{"dynamic", "static"} : Values{"dynamic"}});
  axes.push_back({"optimization", {"", "extended"}});
  Values threads{""};
  if (here.threads >= 4) threads.push_back(std::to_string(here.threads / 2));
  if (here.threads >= 2) threads.emplace_back("1");
  axes.push_back({"threads", threads});
  return axes;
}

/// The user's axes replace the usual ones. Keys that are fixed, or that the backend lacks, go.
std::vector<TuneAxis> axes_for(const std::string& backend, const TunePlan& plan,
                               const Circumstances& here) {
  const ContenderPlan& baseline = plan.contenders[0];
  std::vector<TuneAxis> axes = usual_axes(backend, here);
  std::erase_if(axes, [&](const TuneAxis& axis) { return baseline.settings.contains(axis.key); });
  // An IR file cannot be quantised, so its key `dtype` lacks that choice.
  if (has_extension(baseline.target, ".xml") && !baseline.settings.contains("dtype"))
    std::erase(axes[0].values, "int8");
  for (const TuneAxis& typed : plan.axes) {
    const auto usual = std::ranges::find(axes, typed.key, &TuneAxis::key);
    (usual != axes.end() ? *usual : axes.emplace_back()) = typed;
  }
  std::erase_if(axes, [&](const TuneAxis& axis) {
    return axis.key == "backend" || !key_applies(model_keys(baseline.target), axis.key, backend);
  });
  return axes;
}

Cost cost_of(const ContenderPlan& contender) {
  const convert::Route route = convert::route_for(contender);
  const std::string compile = setting(contender.settings, "compile", "off");
  if (compile == "max-autotune") return Cost::autotuning;
  if (compile != "off" || route.builds) return Cost::compiling;
  if (!route.precision.empty()) return Cost::narrowing;
  return route.exports ? Cost::exporting : Cost::loading;
}

/// Lists every combination of the axes' values that can exist.
std::vector<Settings> combine(const Settings& fixed, std::span<const TuneAxis> axes,
                              const std::string& target) {
  std::vector<Settings> all{fixed};
  for (const TuneAxis& axis : axes) {
    if (all.size() * axis.values.size() > limits::tune_candidates)
      reject_at({"--vary"}, "--vary makes more than {} candidates", limits::tune_candidates);
    std::vector<Settings> product;
    for (const Settings& settings : all) {
      for (const std::string& value : axis.values) {
        product.push_back(settings);
        if (!value.empty()) product.back()[axis.key] = value;
      }
    }
    all = std::move(product);
  }
  std::vector<Settings> possible;
  for (Settings& settings : all) {
    if (setting(settings, "dtype") != "int8") settings.erase("quantize");
    if (!convert::precision_conflict({{}, target, settings}) &&
        std::ranges::count(possible, settings) == 0)
      possible.push_back(std::move(settings));
  }
  return possible;
}

/// A type and the way of quantising to it are one change.
std::set<std::string> changes_from(const Settings& plainest, const Settings& settings) {
  std::set<std::string> changes;
  for (const auto& [key, value] : settings) {
    if (setting(plainest, key) == value) continue;
    changes.insert(key == "dtype" || key == "quantize"
                       ? setting(settings, "dtype") + " " + setting(settings, "quantize")
                       : fmt::format("{}={}", key, value));
  }
  return changes;
}

}  // namespace

std::string Setup::arithmetic() const {
  return fmt::format("{} {} {} {}", backend, setting(settings, "dtype"),
                     setting(settings, "quantize"), setting(settings, "wide"));
}

std::vector<Setup> list_setups(const TunePlan& plan, const Circumstances& here) {
  const ContenderPlan& baseline = plan.contenders[0];
  const std::vector<Key> keys = model_keys(baseline.target);
  std::vector<Setup> setups;
  for (const std::string& backend : here.backends) {
    Settings fixed = baseline.settings;
    std::erase_if(fixed, [&](auto& entry) { return !key_applies(keys, entry.first, backend); });
    if (backend != convert::backend_of(baseline)) fixed["backend"] = backend;
    const std::vector<Settings> all =
        combine(fixed, axes_for(backend, plan, here), baseline.target);
    for (const Settings& settings : all) {
      setups.push_back({settings, changes_from(all[0], settings), backend,
                        cost_of({{}, baseline.target, settings})});
    }
  }
  return setups;
}

std::string name_candidate(const Settings& settings, const Settings& baseline) {
  std::vector<std::string> words;
  Settings rest = settings;
  std::erase_if(rest,
                [&](const auto& entry) { return setting(baseline, entry.first) == entry.second; });
  // The values of these keys speak for themselves.
  for (const char* key : {"backend", "dtype", "quantize"}) {
    if (auto entry = rest.extract(key)) words.push_back(std::move(entry.mapped()));
  }
  for (const auto& [key, value] : rest) {
    words.push_back(
        key == "wide" && value.starts_with('[')
            ? fmt::format("with {} wide", split_list(value.substr(1, value.size() - 2)).size())
            : fmt::format("{}={}", key, value));
  }
  return words.empty() ? "the baseline" : join(words, " ");
}

}  // namespace infermeter::tune
