#include "app/run/convert_models.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "convert/converter.hpp"

namespace infermeter {
namespace {

void set_calibration_aside(const convert::Calibration& calibration, RunPlan& plan,
                           InputFiles& files, Observer& observer) {
  if (!calibration.is_kept_apart()) {
    observer.notice(
        "int8 is calibrated on rows that are also checked, which may flatter it; to keep some "
        "apart "
        "takes 64 rows or more, and a smaller --batch");
    return;
  }
  convert::keep_apart(calibration, files, plan.rows);
  observer.notice(fmt::format("{} of the {} rows calibrate int8, and are neither checked nor timed",
                              plan.rows.calibration, calibration.total));
}

}  // namespace

std::vector<ModelInfo> convert_models(RunPlan& plan, InputFiles& files, Resolution& resolution,
                                      Environment& environment, Observer& observer) {
  const auto is_due = [](const ResolvedContender& resolved) {
    return !resolved.obstacle && resolved.route.converts();
  };
  if (std::ranges::none_of(resolution.contenders, is_due)) return {};
  convert::Converter converter(
      {plan, files,
       [&](const PythonEnvironment& python, const BackendSpec& spec) {
         const bool exports = spec.backend.ends_with("torch_export");
         Launch launch =
             resolution.launches.make(python, spec, exports ? &backend_named("torch") : nullptr);
         launch.alone = true;
         return start_worker(
             launch, [&](const std::string& text) { observer.model_printed(text); },
             [&] { observer.tick(); });
       },
       [&](const std::string& activity) { observer.progress(activity, std::nullopt); }});

  std::vector<ModelInfo> sources;
  std::set<std::string> kept;
  convert::Calibration calibration;
  for (std::size_t i = 0; i < resolution.contenders.size(); ++i) {
    ResolvedContender& resolved = resolution.contenders[i];
    if (!is_due(resolved)) continue;
    try {
      convert::Converted converted =
          converter.convert(resolved.route, resolved.launch.spec, resolved.python);
      if (converted.source) sources.push_back(std::move(*converted.source));
      std::vector<Conversion> steps;
      for (const convert::Artefact& artefact : converted.steps) {
        const std::string name = std::filesystem::path(artefact.file).filename();
        BackendSpec& spec = resolved.launch.spec;
        if (spec.source_model.empty() && has_extension(spec.target, ".onnx"))
          spec.source_model = spec.target;
        spec.target = artefact.file;
        // Only its name is kept, since results are shared and the cache lies in the user's home.
        steps.emplace_back(artefact.conversion).file = name;
        environment.models.insert(artefact.digests.begin(), artefact.digests.end());
        if (!plan.keep_folder.empty() && kept.insert(name).second)
          observer.notice("kept " + convert::keep_copy(artefact, plan.keep_folder));
      }
      if (!steps.empty()) resolved.conversions = std::move(steps);
      if (calibration.rows.empty()) calibration = std::move(converted.calibration);
      if (converted.calibrated_on_noise) {
        resolution.warnings.push_back(
            {WarningCode::calibrated_on_noise,
             fmt::format(
                 "{} was calibrated on random inputs, so its error says little about real ones. "
                 "Give some with --data or --input.",
                 plan.contenders[i].name)});
      }
    } catch (const Error& error) {
      resolved.obstacle = error;
    }
  }
  if (!calibration.rows.empty()) set_calibration_aside(calibration, plan, files, observer);
  // A parent that only the exports needed ends here.
  resolution.launches = PythonLaunches(plan.schedule.fork);
  return sources;
}

}  // namespace infermeter
