#include "app/plan.hpp"

#include "app/devices.hpp"
#include "app/ops/ops_plan.hpp"
#include "app/run/run_models.hpp"
#include "device/gpu.hpp"
#include "judge/gates.hpp"

namespace infermeter {

Outline outline_of(const Plan& plan) {
  return std::visit(
      []<class One>(const One& one) {
        Outline outline{
            std::derived_from<One, RunPlan> ? CaseKind::run : CaseKind::load, {}, one.contenders};
        if constexpr (std::same_as<One, OpsPlan>) {
          outline.kind = one.soak ? CaseKind::soak : CaseKind::ops;
          outline.cases = ops_case_names(one);
        } else if constexpr (std::same_as<One, TunePlan>) {
          outline.cases = {"default"};
        } else {
          for (const auto& point : one.cases) outline.cases.push_back(point.name);
        }
        outline.gates_answers = std::same_as<One, LoadPlan> && one.judging.gates.agreement;
        return outline;
      },
      plan);
}

Judging& judging_of(Plan& plan) {
  return std::visit([](auto& one) -> Judging& { return one.judging; }, plan);
}

void require_outputs_to_compare(const Gates& gates, bool there_are) {
  if (gates.agreement && !there_are)
    reject_at(
        {"--require-agreement"},
        "--require-agreement needs a baseline and a contender; name two targets, or use --vary");
}

void set_comparisons(Gates& gates, std::int64_t comparisons) {
  const char* flag = gates.slowdown ? "--fail-if-slower" : "--fail-if-inconclusive";
  if (comparisons == 0 && (gates.slowdown || gates.conclusive))
    reject_at({flag}, "{} needs a baseline and a contender; name two targets, or use --vary", flag);
  gates.comparisons = comparisons;
}

std::string check_plan(const Plan& plan, Observer& observer) {
  if (const auto* load = std::get_if<LoadPlan>(&plan)) return check_load(*load, observer);
  if (const auto* tuning = std::get_if<TunePlan>(&plan)) return check_tune(*tuning, observer);
  const auto* models = std::get_if<RunPlan>(&plan);
  if (models == nullptr) return {};
  std::ignore = read_device(models->device, "--device");
  return check_models(*models, observer);
}

Result run_plan(Plan plan, Observer& observer, Cluster* cluster) {
  if (auto* ops = std::get_if<OpsPlan>(&plan);
      ops != nullptr && ops->all_gpus && cluster == nullptr)
    ops->judging.gates.comparisons *= std::ssize(survey_gpus().gpus);
  Result result;
  if (const auto* models = std::get_if<RunPlan>(&plan)) result = run_models(*models, observer);
  if (const auto* tuning = std::get_if<TunePlan>(&plan)) result = run_tune(*tuning, observer);
  if (const auto* ops = std::get_if<OpsPlan>(&plan)) result = run_ops(*ops, observer, cluster);
  if (const auto* load = std::get_if<LoadPlan>(&plan)) result = run_load(*load, observer, cluster);
  if (result.complete) {
    for (CaseResult& one : result.cases) apply_gates(one, judging_of(plan));
  }
  return result;
}

}  // namespace infermeter
