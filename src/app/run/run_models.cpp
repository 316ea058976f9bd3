#include "app/run/run_models.hpp"

#include <algorithm>
#include <deque>

#include "app/environment.hpp"
#include "app/process_bench.hpp"
#include "app/run/convert_models.hpp"
#include "app/run/declared_work.hpp"
#include "app/run/prepare_data.hpp"
#include "app/run/user_rule.hpp"
#include "convert/revision.hpp"
#include "device/host.hpp"
#include "formats/npy.hpp"
#include "measure/layer_pass.hpp"
#include "plan/inputs.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

/// An input exists here, in the worker's inbox and in the runtime's own tensor.
constexpr double copies_of_an_input = 3;

void require_room(const ResolvedInputs& inputs) {
  double bytes = 0;
  for (const InputRecipe& recipe : inputs.recipes) bytes += recipe.info.bytes();
  const auto available = static_cast<double>(available_memory());
  if (bytes * copies_of_an_input <= available) return;
  const TensorInfo& largest =
      std::ranges::max_element(inputs.recipes, {}, [](auto& r) { return r.info.bytes(); })->info;
  reject(
      "input '{}' of {} {} is too large for memory: the inputs take {}, passing them needs {}, and "
      "{} is available",
      largest.name, format_shape(largest.shape), name_of(largest.dtype), format_bytes(bytes),
      format_bytes(bytes * copies_of_an_input), format_bytes(available));
}

void require_energy_counter(const Resolution& resolution) {
  const auto& all = resolution.contenders;
  if (std::ranges::all_of(all, [](auto& one) { return one.obstacle.has_value(); })) return;
  const auto counts = [](auto& one) {
    return one.launch.spec.gpu && gpu_energy(*one.launch.spec.gpu);
  };
  if (std::ranges::none_of(all, counts))
    reject("energy is read from an NVIDIA GPU, from Volta on, and no contender runs on one");
}

class ModelBench final : public ProcessBench {
 public:
  ModelBench(const PreparedRun& prepared, Observer& observer, const InputsHook& on_inputs)
      : ProcessBench(prepared.resolution.contenders, prepared.header, observer),
        prepared_(prepared),
        plan_(prepared.plan),
        on_inputs_(on_inputs) {}

  Result measure() {
    Study study{{}, {}, plan_.timing, plan_.schedule, plan_.judging};
    for (const CasePlan& one : plan_.cases) {
      if (plan_.finished.contains(one.name)) continue;
      cases_.push_back(&one);
      CaseResult& result = study.cases.emplace_back();
      result.name = one.name;
      result.params = one.params;
      result.warnings = prepared_.resolution.warnings;
    }
    Result result = run(std::move(study), plan_.contenders);
    if (!plan_.layers || !result.complete) return result;
    try {
      for (std::size_t i = 0; i < result.cases.size(); ++i)
        add_layers(result.cases[i], i, plan_.schedule, *this);
    } catch (const Interrupted&) {
      result.complete = false;
    }
    return result;
  }

  void review(std::span<const ModelInfo* const> models) override {
    ProcessBench::review(models);
    // The scheduler's own copies do not last until the look at the layers.
    for (const ModelInfo* model : models)
      models_.push_back(model != nullptr ? &loaded_.emplace_back(*model) : nullptr);
    for (const ModelInfo& source : prepared_.sources) models_.push_back(&source);
  }

  Assignment assign(std::size_t case_index, std::size_t contender) override {
    const CasePlan& plan = *cases_[case_index];
    ResolvedInputs inputs = resolve_inputs(plan, prepared_.files, models_, contender);
    leave_out_last_rows(inputs, plan_.rows.calibration);
    inputs.seed = plan_.seed;
    require_room(inputs);
    if (on_inputs_) on_inputs_(inputs);
    if (inputs.batch_defaulted && !std::exchange(said_batch_, true)) {
      observer().notice("the batch axis is free, so the batch size is 1; --batch sets another");
    }
    Assignment assignment{{plan.params, {}}, inputs.items, inputs};
    for (const InputRecipe& recipe : inputs.recipes) {
      assignment.workload.inputs.push_back(make_input(recipe, plan_.seed));
    }
    return assignment;
  }

  RuleContext rule_context(std::size_t /*case_index*/) override {
    RuleContext context;
    context.true_labels = plan_.rows.labels;
    context.assumed_classes = plan_.rows.assumed_classes;
    if (!plan_.rows.labels.empty())
      context.true_labels.resize(plan_.rows.labels.size() -
                                 static_cast<std::size_t>(plan_.rows.calibration));
    if (!plan_.rows.names.empty()) {
      context.row_name = [&names = plan_.rows.names](std::int64_t row) {
        return names[static_cast<std::size_t>(row) % names.size()];
      };
    }
    context.user_rule = prepared_.user_rule;
    context.origins = plan_.rows.origins;
    return context;
  }

 private:
  /// Results are shared, so they name a revision's files as git does, and not by the cache's paths.
  void complete(Result& result) override {
    for (CaseResult& one : result.cases) {
      for (std::size_t i = 0; i < one.contenders.size(); ++i) {
        const auto& revision = prepared_.resolution.contenders[i].launch.spec.revision;
        if (!revision) continue;
        ContenderResult& row = one.contenders[i];
        row.commit = revision->commit;
        if (row.error) row.error = convert::with_git_paths(*row.error, *revision);
      }
    }
  }

  const PreparedRun& prepared_;
  const RunPlan& plan_;
  const InputsHook& on_inputs_;
  std::vector<const CasePlan*> cases_;
  std::deque<ModelInfo> loaded_;
  std::vector<const ModelInfo*> models_;
  bool said_batch_ = false;
};

InputFiles read_input_files(const RunPlan& plan, Observer& observer) {
  InputFiles files;
  for (const CasePlan& one : plan.cases) {
    for (const InputRequest& input : one.inputs) {
      if (input.file.empty() || files.contains(input.file)) continue;
      observer.reads(input.file);
      files[input.file] = open_npy(input.file);
    }
  }
  return files;
}

Settings hash_models(const RunPlan& plan, Observer& observer) {
  Settings digests;
  for (const auto& [name, file] : model_files(plan)) {
    observer.reads(file);
    observer.progress("hashing " + name, std::nullopt);
    digests[name] = sha256(MappedFile(file, "model").bytes());
  }
  if (const auto file = file_of_rule(plan.judging.agree)) {
    observer.reads(*file);
    digests[*file] =
        blaming({"--agree"}, [&] { return sha256(MappedFile(*file, "rule").bytes()); });
  }
  return digests;
}

}  // namespace

std::string check_models(const RunPlan& plan, Observer& observer) {
  std::string content;
  for (const auto& entry : hash_models(plan, observer)) content += entry.second;
  for (const ContenderPlan& contender : plan.contenders)
    content += convert::source_of(contender).revision.value_or(Revision{}).commit;
  for (const auto& entry : read_input_files(plan, observer))
    content += sha256(MappedFile(entry.first, "input").bytes());
  if (!plan.data.path.empty()) content += digest_of_data(plan.data, check_data(plan, observer));
  return content;
}

PreparedRun prepare_run(const RunPlan& asked, Observer& observer) {
  RunPlan plan = asked;
  InputFiles files = read_input_files(plan, observer);
  Settings digests = hash_models(plan, observer);
  Resolution resolution = resolve_contenders(plan);
  if (plan.schedule.energy_rounds > 0) require_energy_counter(resolution);
  UserRule user_rule = start_user_rule(
      plan, [&](const std::string& text) { observer.model_printed(text); },
      [&] { observer.tick(); });
  if (!plan.keep_folder.empty()) require_writable(plan.keep_folder + "/model");
  if (!plan.data.path.empty())
    prepare_data(check_data(plan, observer), plan, files, resolution, observer);
  Result header = begin_result(std::ranges::any_of(
      resolution.contenders, [](auto& resolved) { return resolved.launch.spec.gpu.has_value(); }));
  header.seed = plan.seed;
  header.environment.models = std::move(digests);
  return {std::move(plan), std::move(files), std::move(resolution), std::move(user_rule),
          std::move(header)};
}

Result measure_models(const PreparedRun& run, Observer& observer, const InputsHook& on_inputs) {
  return ModelBench(run, observer, on_inputs).measure();
}

Result run_models(const RunPlan& asked, Observer& observer) {
  PreparedRun run = prepare_run(asked, observer);
  convert_models(run, observer);
  Result result = measure_models(run, observer);
  try {
    if (result.complete) add_declared_rates(result, run.plan, observer);
  } catch (const Interrupted&) {
    result.complete = false;
  }
  return result;
}

}  // namespace infermeter
