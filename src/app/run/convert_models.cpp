#include "app/run/convert_models.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "backends/cpp/target.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

bool needs_converting(const ResolvedContender& resolved) {
  return !resolved.obstacle && resolved.route.converts();
}

void set_calibration_aside(const convert::Calibration& calibration, RunPlan& plan,
                           InputFiles& files, Observer& observer) {
  if (!calibration.is_kept_apart()) {
    observer.notice(
        "int8 is calibrated on rows that are also checked, which may flatter it; to keep some "
        "apart takes 64 rows or more, and a smaller --batch");
    return;
  }
  convert::keep_apart(calibration, files, plan.rows);
  observer.notice(fmt::format("{} of the {} rows calibrate int8, and are neither checked nor timed",
                              plan.rows.calibration, calibration.total));
}

}  // namespace

convert::Converter make_converter(const RunPlan& plan, const InputFiles& files,
                                  PythonLaunches& launches, Observer& observer) {
  const auto start = [&](const PythonEnvironment& python, const BackendSpec& spec) {
    const bool exports = spec.backend.ends_with("torch_export");
    Launch launch = launches.make(python, spec, exports ? &backend_named("torch") : nullptr);
    launch.alone = true;
    return start_worker(
        launch, [&](const std::string& text) { observer.model_printed(text); },
        [&] { observer.tick(); });
  };
  const auto progress = [&](const std::string& activity) {
    observer.progress(activity, std::nullopt);
  };
  return convert::Converter({plan, files, start, progress});
}

convert::Converted convert_contender(convert::Converter& converter, std::size_t index,
                                     PreparedRun& run) {
  ResolvedContender& resolved = run.resolution.contenders[index];
  if (!needs_converting(resolved)) return {};
  BackendSpec& spec = resolved.launch.spec;
  convert::Converted converted;
  try {
    converted = converter.convert(resolved.route, spec, resolved.python);
  } catch (const Error& error) {
    resolved.obstacle = error;
    return {};
  }
  if (converted.source) run.sources.push_back(*converted.source);
  std::vector<Conversion> steps;
  for (const convert::Artefact& artefact : converted.steps) {
    if (spec.source_model.empty() && has_extension(spec.target, ".onnx"))
      spec.source_model = spec.target;
    const auto kernel = cpp::kernel_target(spec.target);
    spec.target = kernel ? artefact.file + ":" + kernel->name : artefact.file;
    // Only its name is kept, since results are shared and the cache lies in the user's home.
    steps.emplace_back(artefact.conversion).file = std::filesystem::path(artefact.file).filename();
    run.header.environment.models.insert(artefact.digests.begin(), artefact.digests.end());
  }
  if (!steps.empty()) resolved.conversions = std::move(steps);
  if (converted.calibrated_on_noise) {
    run.resolution.warnings.push_back(
        {WarningCode::calibrated_on_noise,
         fmt::format("{} was calibrated on random inputs, so its error says little about real "
                     "ones. Give some with --data or --input.",
                     run.plan.contenders[index].name)});
  }
  return converted;
}

void convert_models(PreparedRun& run, Observer& observer) {
  RunPlan& plan = run.plan;
  if (std::ranges::none_of(run.resolution.contenders, needs_converting)) return;
  convert::Converter converter = make_converter(plan, run.files, run.resolution.launches, observer);
  std::set<std::string> kept;
  convert::Calibration calibration;
  for (std::size_t i = 0; i < plan.contenders.size(); ++i) {
    convert::Converted converted = convert_contender(converter, i, run);
    if (calibration.rows.empty()) calibration = std::move(converted.calibration);
    try {
      for (const convert::Artefact& artefact : converted.steps) {
        if (!plan.keep_folder.empty() && kept.insert(artefact.file).second)
          observer.notice("kept " + convert::keep_copy(artefact, plan.keep_folder));
      }
    } catch (const Error& error) {
      run.resolution.contenders[i].obstacle = error;
    }
  }
  if (!calibration.rows.empty()) set_calibration_aside(calibration, plan, run.files, observer);
  // A parent that only the exports needed ends here.
  run.resolution.launches = PythonLaunches(plan.schedule.fork);
}

}  // namespace infermeter
