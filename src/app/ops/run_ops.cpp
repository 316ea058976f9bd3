#include <algorithm>
#include <set>
#include <thread>

#include "app/devices.hpp"
#include "app/environment.hpp"
#include "app/ops/ops_plan.hpp"
#include "app/ops/ops_rank.hpp"
#include "app/plan.hpp"
#include "app/process_bench.hpp"
#include "backends/kind.hpp"
#include "base/text.hpp"
#include "device/cores.hpp"
#include "device/gpu.hpp"
#include "ops/libraries.hpp"
#include "ops/soak.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;
using ops::Point;

/// There are many cases and each is steady, so they get far less time than a model does.
Schedule schedule_for_ops(Schedule schedule, bool on_gpu, bool compares) {
  if (!compares && !schedule.repeats) schedule.repeats = 1;
  if (!schedule.max_time_is_strict)
    schedule.max_time = (on_gpu ? 50ms : 300ms) * (compares ? 6 : 1);
  if (on_gpu) schedule.turn_length = 1ms;
  schedule.warmup_budget = on_gpu ? 20ms : 200ms;
  return schedule;
}

/// The table's own columns say these things, and better.
void drop_redundant_warnings(CaseResult& result) {
  static const std::set<OpenEnum<WarningCode>> redundant{
      WarningCode::launch_bound, WarningCode::copy_bound, WarningCode::few_samples,
      WarningCode::unsettled, WarningCode::drifting};
  std::erase_if(result.warnings,
                [](const Warning& warning) { return redundant.contains(warning.code); });
}

/// Measures the plan's operations, or its soak, on one device. `header` is the result without its
/// cases, and `rank` is null unless others measure beside this.
class OpsBench final : public ProcessBench {
 public:
  OpsBench(const OpsPlan& plan, std::optional<int> gpu, std::vector<ResolvedContender> resolved,
           Result header, Observer& observer, OpsRank* rank)
      : ProcessBench(std::move(resolved), std::move(header), observer),
        plan_(plan),
        gpu_(gpu),
        rank_(rank) {
    const Environment& environment = this->header().environment;
    cache_bytes_ = gpu ? environment.gpus.at(static_cast<std::size_t>(*gpu)).l2_bytes
                       : environment.cpu.cache_bytes;
  }

  Result measure() {
    points_ = list_points(plan_, gpu_.has_value());
    std::erase_if(points_,
                  [&](const Point& point) { return plan_.finished.contains(case_name(point)); });
    asked_ = points_.size();
    // Ceilings that the user's own cases do not give are measured too, and left out of the result.
    for (std::size_t i = 0; i < asked_; ++i) {
      if (points_[i].op->resource == ops::Resource::host) continue;
      const Point ceiling = ops::ceiling_point(*points_[i].op, gpu_.has_value(), cache_bytes_);
      if (std::ranges::count(points_, ceiling) == 0) points_.push_back(ceiling);
    }
    const bool compares = plan_.contenders.size() > 1;
    Study study{{},
                {},
                Timing::compute,
                schedule_for_ops(plan_.schedule, gpu_.has_value(), compares),
                plan_.judging};
    for (const auto& [op, dim] : points_) {
      const std::size_t index = study.cases.size();
      params_.push_back({{"op", op->name}, {"dim", dim}});
      study.cases.push_back({case_name({op, dim}), params_.back(), CaseKind::ops});
      Schedule& own = study.case_schedules[index] = study.schedule;
      if (index >= asked_) own.iterations = own.warmup = std::nullopt;
      if (op->resource != ops::Resource::host) continue;
      own.host_only = true;
      own.warmup = own.warmup.value_or(0);
      if (!compares) own.least_rounds = 3;
    }
    return run(std::move(study), plan_.contenders);
  }

  Result soak(Seconds duration) {
    ops::SoakRun soak(study_contender(0, plan_.contenders[0]), soak_dim(plan_, gpu_.has_value()),
                      duration, plan_.schedule, plan_.judging.statistic);
    const auto so_far = [&] {
      Result result = header();
      result.cases.push_back(soak.result());
      return result;
    };
    try {
      if (rank_ != nullptr) rank_->await_others();
      soak.run(*this, [&] { rank_ != nullptr ? rank_->keep_soak(so_far) : checkpoint(so_far); });
      header().complete = true;
    } catch (const Interrupted&) {
      header().complete = false;
    }
    return so_far();
  }

  Assignment assign(std::size_t case_index, std::size_t /*contender*/) override {
    return {{params_[case_index], {}}, 1};
  }

  // Ranks may need different ceilings, so they keep step only in the cases that were asked for.
  void await_others(std::size_t case_index) override {
    if (rank_ != nullptr && case_index < asked_) rank_->await_others();
  }
  void share(std::size_t case_index, const std::function<CaseResult()>& so_far) override {
    if (rank_ == nullptr || case_index >= asked_) return;
    CaseResult result = so_far();
    drop_redundant_warnings(result);
    rank_->share(result);
  }
  bool any_goes_on(bool this_one_does) override {
    return rank_ != nullptr ? rank_->any(this_one_does) : this_one_does;
  }

 private:
  void checkpoint(const std::function<Result()>& so_far) override {
    if (rank_ == nullptr) ProcessBench::checkpoint(so_far);
  }

  void complete(Result& result) override {
    ops::add_efficiency(result.cases, cache_bytes_);
    result.cases.resize(asked_);
    std::ranges::for_each(result.cases, drop_redundant_warnings);
  }

  const OpsPlan& plan_;
  std::optional<int> gpu_;
  OpsRank* rank_;
  std::int64_t cache_bytes_ = 0;
  std::vector<Point> points_;
  std::vector<Params> params_;
  std::size_t asked_ = 0;
};

std::optional<int> choose_ops_device(const std::string& text) {
  const DeviceChoice choice = require_device(text, "--device");
  const auto gpu = choice.automatic && !survey_gpus().gpus.empty() ? std::optional(0) : choice.gpu;
  if (gpu && !ops::has_gpu_kernels()) {
    reject(
        "this infermeter was built without nvcc, so it has no GPU kernels; install the CUDA "
        "toolkit and build it again, or pass --device cpu");
  }
  return gpu;
}

ResolvedContender resolve_ops_contender(const OpsPlan& plan, const ContenderPlan& contender,
                                        std::optional<int> gpu, PythonLaunches& launches) {
  const std::string backend = setting(contender.settings, "backend", "native");
  ResolvedContender resolved;
  resolved.launch = {
      worker_command(std::nullopt),
      {backend, contender.target, contender.settings, gpu, Timing::compute, plan.seed, {}, {}}};
  const PythonEnvironment* python = find_python(plan.python);
  if (python != nullptr) resolved.launch.spec.paths = python->paths;
  if (backend == "native") return resolved;
  try {
    const Runtime runtime = backend_named(backend).locate({}, python);
    if (gpu && !runtime.has_cuda)
      reject("this {} cannot use a GPU; {}", backend, runtime.how_to_get_cuda);
    resolved.launch = launches.make(*python, resolved.launch.spec, &backend_named(backend));
  } catch (const Error& error) {
    resolved.obstacle = error;
  }
  return resolved;
}

Result run_on(OpsPlan plan, std::optional<int> gpu, Observer& observer, OpsRank* rank) {
  std::vector<ResolvedContender> resolved;
  PythonLaunches launches(plan.schedule.fork);
  std::string job = join(ops_case_names(plan), "\n");
  for (ContenderPlan& contender : plan.contenders) {
    contender.settings.try_emplace("dtype", gpu ? "bf16" : "fp32");
    job += "\n" + contender.name + " " + contender.settings["dtype"];
    // Ranks on one machine share its cores, unless the launcher has bound each to its own.
    if (rank != nullptr && !gpu) {
      const std::int64_t machine = std::thread::hardware_concurrency();
      const std::int64_t share = std::max<std::int64_t>(
          1, std::min(machine, cpu_quota().value_or(machine)) / rank->local_size());
      contender.settings.try_emplace("threads", std::to_string(std::min(share, usable_threads())));
    }
    resolved.push_back(resolve_ops_contender(plan, contender, gpu, launches));
  }
  Result header = begin_result(gpu.has_value());
  header.seed = plan.seed;
  if (rank != nullptr) rank->begin(header, job);
  OpsBench bench(plan, gpu, std::move(resolved), std::move(header), observer, rank);
  return plan.soak ? bench.soak(*plan.soak) : bench.measure();
}

Result run_as_rank(const OpsPlan& plan, Observer& observer, Cluster& cluster) {
  OpsRank rank(cluster, observer);
  // `cuda:N` names one GPU for all. Where the launcher shows each rank only its own, that is
  // cuda:0.
  std::optional<int> gpu = choose_ops_device(plan.device);
  if (gpu && !contains(plan.device, ":"))
    gpu = rank.local_rank() % static_cast<int>(survey_gpus().gpus.size());
  Result result = rank.finish(run_on(plan, gpu, observer, &rank));
  const auto names_one = [](const CaseResult& one) {
    return std::ranges::any_of(one.warnings, [](auto& warning) {
      return warning.code == WarningCode::slow_link || warning.code == WarningCode::slow_device;
    });
  };
  if (result.complete && cluster.size() > 1 && std::ranges::none_of(result.cases, names_one))
    observer.notice(fmt::format("none of the {} ranks is slow among its like", cluster.size()));
  return result;
}

}  // namespace

Result run_ops(const OpsPlan& plan, Observer& observer, Cluster* cluster) {
  if (cluster != nullptr) return run_as_rank(plan, observer, *cluster);
  const std::optional<int> gpu = choose_ops_device(plan.device);
  if (!plan.all_gpus) return run_on(plan, gpu, observer, nullptr);
  // It is found once, before the threads would each look for it.
  std::ignore = find_python(plan.python);
  Result result;
  run_as_threads(static_cast<int>(survey_gpus().gpus.size()), [&](Cluster& rank) {
    Observer silent;
    Result own = run_as_rank(plan, rank.leads() ? observer : silent, rank);
    if (rank.leads()) result = std::move(own);
  });
  return result;
}

}  // namespace infermeter
