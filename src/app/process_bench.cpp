#include "app/process_bench.hpp"

#include "app/devices.hpp"
#include "app/environment.hpp"
#include "measure/scheduler.hpp"
#include "sys/interrupt.hpp"

namespace infermeter {

ProcessBench::ProcessBench(std::vector<ResolvedContender> resolved, Result header,
                           Observer& observer)
    : resolved_(std::move(resolved)), header_(std::move(header)), observer_(observer) {
  if (resolved_.size() == 1) resolved_[0].launch.alone = true;
}

StudyContender ProcessBench::study_contender(std::size_t index, const ContenderPlan& plan) const {
  const BackendSpec& spec = resolved_[index].launch.spec;
  StudyContender made{{}, spec.gpu};
  made.row.name = plan.name;
  made.row.target = plan.target;
  made.row.settings = plan.settings;
  made.row.backend = spec.backend;
  made.row.device = device_name(spec.gpu);
  made.row.conversions = resolved_[index].conversions;
  return made;
}

Result ProcessBench::run(Study study, const std::vector<ContenderPlan>& contenders) {
  int on_exclusive_gpus = 0;
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    study.contenders.push_back(study_contender(i, contenders[i]));
    if (is_exclusive(study.contenders[i].gpu)) ++on_exclusive_gpus;
  }
  if (on_exclusive_gpus > 1) study.schedule.interleave = false;
  header_.order_seed = study.schedule.order_seed;

  Scheduler scheduler(study, *this);
  const auto so_far = [&] {
    Result result = header_;
    result.cases = scheduler.results();
    complete(result);
    return result;
  };
  checkpoint_ = [&] {
    if (scheduler.has_measurements()) checkpoint(so_far);
  };
  try {
    scheduler.run();
    header_.complete = true;
  } catch (const Interrupted&) {
    header_.complete = false;
  }
  checkpoint_ = nullptr;
  return so_far();
}

Seconds ProcessBench::now() { return std::chrono::steady_clock::now().time_since_epoch(); }

std::unique_ptr<Worker> ProcessBench::start(std::size_t contender) {
  ResolvedContender& resolved = resolved_[contender];
  if (resolved.obstacle) throw Error(*resolved.obstacle);
  auto worker = start_worker(
      resolved.launch, [this](const std::string& text) { observer_.model_printed(text); },
      [this] { observer_.tick(); });
  resolved.launch.spec.opens_gpu_at_start = true;
  return worker;
}

void ProcessBench::review(std::span<const ModelInfo* const> models) {
  for (const ModelInfo* model : models) {
    if (model == nullptr) continue;
    for (const auto& [runtime, version] : model->versions)
      note_runtime(header_.environment, runtime, version);
  }
}

void ProcessBench::report(const std::string& activity, std::optional<double> done) {
  throw_if_interrupted();
  observer_.progress(activity, done);
  if (checkpoint_) checkpoint_();
}

}  // namespace infermeter
