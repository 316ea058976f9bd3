#include "app/ops/run_ops.hpp"

#include <algorithm>
#include <thread>

#include "app/devices.hpp"
#include "app/environment.hpp"
#include "app/ops/ops_bench.hpp"
#include "app/ops/ops_plan.hpp"
#include "backends/kind.hpp"
#include "base/text.hpp"
#include "device/cores.hpp"
#include "device/gpu.hpp"
#include "ops/libraries.hpp"

namespace infermeter {
namespace {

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
  return measure_ops(plan, gpu, std::move(resolved), std::move(header), observer, rank);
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
