#include "app/ops/ops_bench.hpp"

#include <algorithm>
#include <set>

#include "app/ops/ops_plan.hpp"
#include "app/process_bench.hpp"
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
      CaseResult& result = study.cases.emplace_back();
      result.kind = CaseKind::ops;
      result.name = case_name({op, dim});
      result.params = {{"op", op->name}, {"dim", dim}};
      Schedule& own = study.case_schedules[index] = study.schedule;
      if (index >= asked_) own.iterations = own.warmup = std::nullopt;
      if (op->resource != ops::Resource::host) continue;
      own.host_only = true;
      own.warmup = own.warmup.value_or(0);
      if (!compares) own.least_rounds = 3;
    }
    params_.reserve(study.cases.size());
    for (const CaseResult& result : study.cases) params_.push_back(result.params);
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

}  // namespace

Result measure_ops(const OpsPlan& plan, std::optional<int> gpu,
                   std::vector<ResolvedContender> resolved, Result header, Observer& observer,
                   OpsRank* rank) {
  OpsBench bench(plan, gpu, std::move(resolved), std::move(header), observer, rank);
  return plan.soak ? bench.soak(*plan.soak) : bench.measure();
}

}  // namespace infermeter
