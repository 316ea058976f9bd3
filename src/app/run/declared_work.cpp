#include "app/run/declared_work.hpp"

#include <algorithm>

#include "app/devices.hpp"
#include "app/ops/ops_plan.hpp"
#include "app/plan.hpp"
#include "backends/cpp/target.hpp"

namespace infermeter {
namespace {

std::optional<double> declared(const ContenderResult& row, const char* what) {
  if (!row.details || !cpp::kernel_target(row.target)) return std::nullopt;
  return to_number(param(*row.details, what));
}

bool declares_work(const ContenderResult& row) {
  return declared(row, "bytes") || declared(row, "flops");
}

/// Measures each ceiling once, when it is first needed.
class Ceilings {
 public:
  Ceilings(const RunPlan& plan, const Environment& environment, Observer& observer)
      : plan_(plan), environment_(environment), observer_(observer) {}

  [[nodiscard]] std::int64_t cache_bytes(const std::string& device) const {
    const auto gpu = std::ranges::find(environment_.gpus, device, &GpuInfo::device);
    return gpu != environment_.gpus.end() ? gpu->l2_bytes : environment_.cpu.cache_bytes;
  }

  std::optional<double> of(ops::Op op, const ContenderResult& row, CaseResult& result) {
    const std::string type = op == ops::Op::copy ? "fp32" : row.precision.value_or("fp32");
    const auto [known, is_new] = known_.try_emplace({op, row.device, type});
    try {
      if (is_new) known->second = measure(ops::info(op), row.device, type);
    } catch (const Error& error) {
      warn(result, WarningCode::not_profiled, "there is no ceiling from {} in {} on {}: {}",
           ops::info(op).name, type, row.device, error.what());
    }
    return known->second;
  }

 private:
  std::optional<double> measure(const ops::OpInfo& op, const std::string& device,
                                const std::string& type) {
    observer_.progress(fmt::format("measuring the ceiling of {}", device), std::nullopt);
    OpsPlan plan;
    plan.contenders = expand_ops_contenders({.set = {"dtype=" + type}});
    plan.device = device;
    plan.python = plan_.python;
    plan.schedule.trace = plan_.schedule.trace;
    plan.ops = {op.name};
    plan.dims = {ops::ceiling_point(op, device != "cpu", cache_bytes(device)).dim};
    Observer silent;
    const Result result = run_ops(plan, silent, nullptr);
    if (!result.complete) throw Interrupted();
    const ContenderResult& row = result.cases.at(0).contenders.at(0);
    if (row.error) fail(Cause::runtime, "{}", *row.error);
    return row.efficiency ? row.efficiency->ceiling : std::nullopt;
  }

  const RunPlan& plan_;
  const Environment& environment_;
  Observer& observer_;
  std::map<std::tuple<ops::Op, std::string, std::string>, std::optional<double>> known_;
};

/// Holds the row against the ceiling that it comes closest to. Below half of that, something else
/// bounds it.
Efficiency efficiency_of(const ContenderResult& row, const ContenderResult& declarer, double time,
                         Ceilings& ceilings, CaseResult& result) {
  Efficiency found{declared(declarer, "bytes").value_or(0), declared(declarer, "flops")};
  found.allocation = cpp::kernel_target(row.target) ? "none"
                     : row.device == "cpu"          ? "fresh"
                                                    : "pool";
  const auto hold_against = [&](ops::Op op, double rate, const char* bound) {
    const std::optional<double> ceiling = ceilings.of(op, row, result);
    if (!ceiling || rate / *ceiling <= found.share.value_or(0)) return;
    found.ceiling = ceiling;
    found.share = rate / *ceiling;
    found.bound = bound;
  };
  if (found.flops) {
    found.flops_per_second = *found.flops / time;
    hold_against(ops::Op::matmul, *found.flops_per_second, "compute");
  }
  if (found.bytes > 0) {
    found.bytes_per_second = found.bytes / time;
    hold_against(ops::Op::copy, *found.bytes_per_second, "memory");
  }
  found.in_cache = found.bound == "memory" && setting(row.settings, "cache") != "cold" &&
                   ops::fits_cache(found.bytes, ceilings.cache_bytes(row.device));
  // The rate that is shown is the one that the ceiling limits.
  if (found.bound == "memory") found.flops_per_second.reset();
  if (found.in_cache) found.share.reset();
  if (found.share < 0.5) found.bound.reset();
  return found;
}

}  // namespace

void add_declared_rates(Result& result, const RunPlan& plan, Observer& observer) {
  Ceilings ceilings(plan, result.environment, observer);
  for (CaseResult& one : result.cases) {
    const auto first = std::ranges::find_if(one.contenders, declares_work);
    if (first == one.contenders.end()) continue;
    for (ContenderResult& row : one.contenders) {
      // The kernel time would hold the copies, which are not the declared work.
      if (one.timing == Timing::end_to_end && row.device != "cpu") continue;
      const Metric* time = row.metric(row.device == "cpu" ? "latency" : "kernel");
      // All contenders have the same task, so the first declaration serves those that make none.
      const ContenderResult& declarer = declares_work(row) ? row : *first;
      const auto type = [](const TensorInfo& input) { return input.dtype; };
      if (time != nullptr && time->median > 0 &&
          std::ranges::equal(row.inputs, declarer.inputs, {}, type, type)) {
        const double typical = time->figure(one.statistic.value_or(Statistic::median));
        row.efficiency = efficiency_of(row, declarer, typical, ceilings, one);
      }
    }
  }
}

}  // namespace infermeter
