#include "app/tune/model_bench.hpp"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "app/devices.hpp"
#include "base/limits.hpp"
#include "device/cores.hpp"
#include "model/lookups.hpp"
#include "sys/files.hpp"

namespace infermeter::tune {
namespace {

constexpr std::int64_t screened_batches = 8;
/// The baseline's calls for the rows of one check, and of the confirmation, get these shares of the
/// budget.
constexpr double share_for_a_check = 0.04;
constexpr double share_for_unseen_rows = 0.08;

/// Picks `count` of the rows, evenly from all.
std::vector<std::int64_t> thinned(const std::vector<std::int64_t>& rows, std::int64_t count) {
  count = std::min(count, std::ssize(rows));
  std::vector<std::int64_t> picked;
  for (std::int64_t i = 0; i < count; ++i)
    picked.push_back(rows[static_cast<std::size_t>(i * std::ssize(rows) / count)]);
  return picked;
}

}  // namespace

ModelTuneBench::ModelTuneBench(const TunePlan& plan, Observer& observer)
    : plan_(plan),
      outer_(observer),
      whole_(prepare_run(plan, observer)),
      launches_(whole_.resolution.launches),
      search_files_(whole_.files) {
  // Every candidate runs where the baseline does.
  if (const ResolvedContender& baseline = whole_.resolution.contenders[0]; !baseline.obstacle)
    whole_.plan.device = device_name(baseline.launch.spec.gpu);
  whole_.resolution.contenders.clear();
  whole_.resolution.launches = PythonLaunches(plan.schedule.fork);
  converter_.emplace(make_converter(whole_.plan, search_files_, launches_, *this));
}

void ModelTuneBench::progress(const std::string& activity, std::optional<double> /*done*/) {
  outer_.progress(subject_ + ": " + activity, std::min(spent() / plan_.budget, 1.0));
  if (deadline_ && spent() > *deadline_) throw OutOfTime();
}

void ModelTuneBench::tick() {
  outer_.tick();
  if (deadline_ && spent() > *deadline_) throw OutOfTime();
}

void ModelTuneBench::notice(const std::string& text) {
  if (noticed_.insert(text).second) outer_.notice(text);
}

template <class Step>
auto ModelTuneBench::within(Seconds time, Step step) {
  deadline_ = spent() + time;
  try {
    auto result = step();
    deadline_.reset();
    return result;
  } catch (...) {
    deadline_.reset();
    // A parent may have been left half way through an answer.
    launches_ = PythonLaunches(plan_.schedule.fork);
    throw;
  }
}

PreparedRun ModelTuneBench::resolve(std::span<const Settings> contenders) {
  PreparedRun run = whole_;
  const ContenderPlan& baseline = plan_.contenders[0];
  run.plan.contenders.clear();
  for (const Settings& settings : contenders) {
    subject_ =
        settings == baseline.settings ? baseline.name : name_candidate(settings, baseline.settings);
    run.plan.contenders.push_back({subject_, baseline.target, settings});
  }
  run.resolution = resolve_contenders(run.plan, &launches_);
  run.resolution.warnings = whole_.resolution.warnings;
  launches_ = run.resolution.launches;
  return run;
}

std::vector<std::int64_t> ModelTuneBench::rows_for(Stage stage, std::int64_t batch) const {
  const auto affordable = [&](double share) {
    const double calls = share * plan_.budget / std::max(call_time_, Seconds{1e-4});
    return std::max(static_cast<std::int64_t>(std::min(calls, 1e9)), screened_batches) * batch_;
  };
  if (stage == Stage::confirming)
    return thinned(unseen_rows_, std::max(affordable(share_for_unseen_rows), batch));
  return thinned(search_rows_, stage == Stage::checking
                                   ? affordable(share_for_a_check)
                                   : std::max(screened_batches * batch_, batch));
}

std::int64_t ModelTuneBench::batches(Stage stage) {
  return std::ssize(rows_for(stage, batch_)) / batch_;
}

Schedule ModelTuneBench::schedule_for(const Bout& bout) const {
  Schedule schedule = plan_.schedule;
  // A call that hangs is given up long before the candidate's time is over.
  if (call_time_ > Seconds{}) {
    const auto growth = static_cast<double>(whole_.plan.cases[bout.case_index].batch.value_or(1));
    schedule.timeout = std::min(schedule.timeout, Seconds{5} + (100 * growth * call_time_));
    schedule.first_call_timeout =
        std::min(schedule.first_call_timeout, Seconds{15} + schedule.timeout);
  }
  if (bout.stage == Stage::confirming) {
    // Restarting may take twice `max_time`, and the rows take their share.
    const Seconds left =
        bout.time - (2 * call_time_ * (std::ssize(rows_for(bout.stage, batch_)) / batch_));
    schedule.max_time = std::clamp(left / 4, Seconds{0.5}, schedule.max_time);
    schedule.max_time_is_strict = schedule.max_time > 100 * call_time_;
    return schedule;
  }
  const bool is_playoff = bout.stage == Stage::playoff;
  schedule.host_only = true;
  schedule.warmup_budget = Seconds{0.3};
  schedule.least_rounds = 5;
  schedule.repeats = is_playoff ? 3 : 1;
  schedule.max_time = is_playoff ? std::min(Seconds{4}, bout.time / 3) : Seconds{0.6};
  schedule.ci_width = is_playoff ? 0.01 : 0.02;
  if (schedule.energy_rounds > 0) schedule.energy_rounds = is_playoff ? 3 : 1;
  // A check of the rows needs no figure of energy, and neither does the baseline by itself.
  if (bout.stage == Stage::checking || bout.contenders.size() == 1) schedule.energy_rounds = 0;
  if (bout.stage == Stage::checking) {
    schedule.iterations = 3;
    schedule.warmup = 0;
  }
  return schedule;
}

CaseResult ModelTuneBench::run_bout(const Bout& bout, const InputsHook& on_inputs) {
  PreparedRun run = resolve(bout.contenders);
  for (std::size_t i = 0; i < bout.contenders.size(); ++i) convert_contender(*converter_, i, run);
  run.plan.cases = {whole_.plan.cases[bout.case_index]};
  run.plan.schedule = schedule_for(bout);
  if (run.plan.schedule.energy_rounds == 0) run.plan.judging.metric = "latency";
  // This has the check take its time, as it does for --require-agreement.
  run.plan.judging.gates.agreement = bout.stage == Stage::confirming;
  if (has_unseen_rows()) {
    convert::select_rows(rows_for(bout.stage, run.plan.cases[0].batch.value_or(1)),
                         std::ssize(search_rows_) + std::ssize(unseen_rows_), row_files_, run.files,
                         run.plan.rows);
  }
  Result result = measure_models(run, *this, on_inputs);
  if (!result.complete) throw Interrupted();
  whole_.header.order_seed = result.order_seed;
  whole_.header.environment.runtimes.merge(result.environment.runtimes);
  if (bout.stage == Stage::confirming)
    whole_.header.environment.models.merge(result.environment.models);
  return std::move(result.cases[0]);
}

CaseResult ModelTuneBench::measure(const Bout& bout) {
  if (bout.stage == Stage::confirming) return run_bout(bout);
  return within(bout.time, [&] { return run_bout(bout); });
}

CaseResult ModelTuneBench::measure_baseline() {
  std::int64_t rows = 0;
  bool are_divisible = true;
  const auto learn = [&](const ResolvedInputs& inputs) {
    rows = inputs.rows;
    batch_ = std::max<std::int64_t>(inputs.items, 1);
    for (const InputRecipe& recipe : inputs.recipes) {
      has_images_ = has_images_ || recipe.info.shape.size() == 4;
      if (!recipe.has_rows || recipe.source->rows() == 1) continue;
      row_files_.insert(recipe.source->info.name);
      are_divisible = are_divisible && recipe.source->rows() == rows;
    }
  };
  CaseResult result = run_bout({Stage::screening, {plan_.contenders[0].settings}}, learn);
  call_time_ = Seconds{judged_latency(result, result.contenders[0]).value_or(0)};
  if (!are_divisible || rows < 2 * batch_ || std::cmp_greater(rows, limits::data_rows))
    return result;

  // Each half gets one row of every pair. Which one turns irregularly, since classes may alternate.
  for (std::int64_t row = 0; row < rows; ++row) {
    const bool is_odd = std::popcount(static_cast<std::uint64_t>(row)) % 2 == 1;
    (is_odd ? unseen_rows_ : search_rows_).push_back(row);
  }
  // A file without --batch would be one batch, of whatever rows are left in it.
  if (!whole_.plan.cases[0].batch) whole_.plan.cases[0].batch = batch_;
  InputRows unused;
  convert::select_rows(search_rows_, rows, row_files_, search_files_, unused);
  return result;
}

Circumstances ModelTuneBench::circumstances() const {
  const ContenderPlan& baseline = plan_.contenders[0];
  Circumstances here{{},
                     whole_.plan.device != "cpu",
                     contains(read_or_empty("/proc/cpuinfo"), "bf16"),
                     usable_threads(),
                     has_images_,
                     !whole_.files.empty()};
  if (const auto typed = std::ranges::find(plan_.axes, "backend", &TuneAxis::key);
      typed != plan_.axes.end()) {
    here.backends = typed->values;
    return here;
  }
  here.backends = {convert::backend_of(baseline)};
  if (baseline.settings.contains("backend")) return here;
  const std::vector<Key> keys = model_keys(baseline.target);
  for (const std::string& backend : std::span(keys[0].choices).subspan(1)) {
    RunPlan probe = whole_.plan;
    probe.contenders[0].settings = {{"backend", backend}};
    if (baseline.settings.contains("python"))
      probe.contenders[0].settings["python"] = baseline.settings.at("python");
    if (const auto obstacle = resolve_contenders(probe).contenders[0].obstacle; !obstacle) {
      here.backends.push_back(backend);
    } else if (backend != (here.on_gpu ? "openvino" : "tensorrt")) {
      outer_.notice(fmt::format("{} is left out: {}", backend, obstacle->what()));
    }
  }
  return here;
}

std::vector<std::vector<std::string>> ModelTuneBench::rank_layers(const Settings& settings,
                                                                  Seconds time) {
  const PreparedRun run = resolve({&settings, 1});
  const ResolvedContender& resolved = run.resolution.contenders[0];
  try {
    return within(time, [&] {
      return converter_->rank_layers(resolved.route, resolved.launch.spec, *resolved.python);
    });
  } catch (const Error& error) {
    notice(fmt::format("{} cannot be repaired: {}", subject_, error.what()));
    return {};
  }
}

convert::Artefact ModelTuneBench::file_to_ship(const Settings& settings) {
  PreparedRun run = resolve({&settings, 1});
  const ResolvedContender& resolved = run.resolution.contenders[0];
  const std::string target = resolved.launch.spec.target;
  if (resolved.route.backend == "torch")
    return converter_->save_program(resolved.launch.spec, *resolved.python);
  convert::Converted converted = convert_contender(*converter_, 0, run);
  if (resolved.obstacle) throw Error(*resolved.obstacle);
  if (!converted.steps.empty()) return std::move(converted.steps.back());
  convert::Artefact as_it_is{backend_for(target).check(target).at(0)};
  for (const std::filesystem::path file : backend_for(target).check(target))
    as_it_is.digests[file.lexically_proximate(std::filesystem::path(target).parent_path())] = "";
  return as_it_is;
}

}  // namespace infermeter::tune
