#pragma once

#include <variant>

#include "app/observer.hpp"
#include "cluster/cluster.hpp"
#include "plan/load_plan.hpp"
#include "plan/plan.hpp"

namespace infermeter {

using Plan = std::variant<RunPlan, OpsPlan, LoadPlan, TunePlan>;

/// Lists the names that a plan's result will have.
struct Outline {
  CaseKind kind{};
  std::vector<std::string> cases;
  std::vector<ContenderPlan> contenders;
  bool gates_answers = false;  ///< It is a `load` with its own `--require-agreement`.

  [[nodiscard]] std::int64_t comparisons() const {
    return std::ssize(cases) * (std::ssize(contenders) - 1);
  }
  /// An operation is checked against float64, so it needs no second contender.
  [[nodiscard]] bool checks_outputs() const {
    return kind == CaseKind::run ? comparisons() > 0 : kind != CaseKind::load || gates_answers;
  }
};

[[nodiscard]] Outline outline_of(const Plan& plan);
[[nodiscard]] Judging& judging_of(Plan& plan);

/// Refuses gates that have nothing to compare, and so would always pass.
void set_comparisons(Gates& gates, std::int64_t comparisons);
/// Refuses `--require-agreement` where it would pass without having checked anything.
void require_outputs_to_compare(const Gates& gates, bool there_are);

/// Refuses the bad input that can be found without measuring, and returns a digest of the files
/// that the plan reads.
[[nodiscard]] std::string check_plan(const Plan& plan, Observer& observer);

/// Measures, and applies the gates to a result that is complete. With a cluster, only the leader's
/// result is whole.
[[nodiscard]] Result run_plan(Plan plan, Observer& observer, Cluster* cluster = nullptr);

/// Carries out `infermeter tune`. After Ctrl-C the result holds the best candidate so far.
[[nodiscard]] Result run_tune(const TunePlan& plan, Observer& observer);
[[nodiscard]] std::string check_tune(const TunePlan& plan, Observer& observer);

/// Carries out `infermeter ops`, alone or as one rank of `cluster`.
[[nodiscard]] Result run_ops(const OpsPlan& plan, Observer& observer, Cluster* cluster);

/// Carries out `infermeter load`. The journal is left in place for the caller to remove once the
/// result is safe.
[[nodiscard]] Result run_load(const LoadPlan& plan, Observer& observer, Cluster* cluster);

/// Refuses bad prompts, URLs and fields, and returns a digest of the requests.
[[nodiscard]] std::string check_load(const LoadPlan& plan, Observer& observer);

}  // namespace infermeter
