#include "ops/soak.hpp"

#include <algorithm>

#include "measure/diagnose.hpp"
#include "measure/turns.hpp"
#include "measure/warmup.hpp"
#include "ops/catalog.hpp"

namespace infermeter::ops {
namespace {

constexpr int timeline_points = 300;
constexpr Seconds shortest_window{0.1};
constexpr double notable_slowdown = 0.05;

/// Returns the share of throughput that is lost from the first fifth of the timeline to the last.
std::optional<double> slowdown_of(std::span<const SoakPoint> timeline) {
  const std::size_t fifth = timeline.size() / 5;
  if (fifth == 0) return std::nullopt;
  const auto typical = [](std::span<const SoakPoint> points) {
    std::vector<double> rates;
    for (const SoakPoint& point : points) rates.push_back(point.throughput);
    return median_of(std::move(rates));
  };
  return 1 - (typical(timeline.last(fifth)) / typical(timeline.first(fifth)));
}

}  // namespace

SoakRun::SoakRun(StudyContender study_contender, std::int64_t dim, Seconds duration,
                 const Schedule& schedule, Statistic statistic)
    : entrant_(std::move(study_contender)),
      dim_(dim),
      duration_(duration),
      schedule_(schedule),
      statistic_(statistic) {}

void SoakRun::run(Bench& bench, const std::function<void()>& on_window) {
  try {
    soak(bench, on_window);
    entrant_.row.status = Status::ok;
  } catch (const Error& error) {
    entrant_.row.status = Status::failed;
    entrant_.row.error = error.what();
    entrant_.row.cause = error.cause();
  }
}

void SoakRun::soak(Bench& bench, const std::function<void()>& on_window) {
  const Limit loading{schedule_.load_timeout, "--load-timeout"};
  const Limit calling{schedule_.timeout, "--timeout"};
  const std::unique_ptr<Worker> worker = bench.start(0);
  worker->await_start(loading);
  std::ignore = worker->load(loading);
  worker->bind({{{"op", info(Op::chain).name}, {"dim", dim_}}, {}}, loading);
  const Seconds first_call = worker->first_call(loading);
  const WarmupRules rules{
      schedule_.warmup.value_or(2), {}, {schedule_.turn_length, false, true}, loading, calling};
  Seconds call_time = warm_up(*worker, first_call, rules).call_time;
  std::ignore = worker->status(calling);  // This checks the result before it is relied on.

  const Seconds window = std::max(shortest_window, duration_ / timeline_points);
  const Seconds start = bench.now();
  for (std::int64_t index = 0; index == 0 || bench.now() - start < duration_; ++index) {
    TurnRequest request;
    request.calls = static_cast<std::int64_t>(std::clamp(window / call_time, 1.0, 100'000.0));
    Turn turn = worker->take_turn(request, turn_limit(calling, request, call_time));
    const GpuSample sample = entrant_.gpu ? bench.sample(*entrant_.gpu) : GpuSample{};
    call_time = (turn.elapsed + turn.untimed) / request.calls;
    latency_.add_round(index, 0, turn.samples["latency"]);
    busy_ += turn.elapsed;
    passes_ += request.calls;
    telemetry_.add(sample, 1);
    soak_.timeline.push_back({bench.now() - start,
                              static_cast<double>(request.calls) / turn.elapsed.count(),
                              sample.sm_clock_mhz, sample.temperature_celsius, sample.power_watts,
                              sample.throttle_reasons});

    const BackendStatus status = worker->status(calling).backend;
    entrant_.row.precision = status.precision;
    entrant_.row.check = status.check;
    soak_.changed_passes = std::get<std::int64_t>(status.details.at("changed_passes"));
    bench.report("soaking", (bench.now() - start) / duration_);
    on_window();
  }
}

CaseResult SoakRun::result() const {
  CaseResult result{soak_name(dim_), {{"op", info(Op::chain).name}, {"dim", dim_}}, CaseKind::soak};
  result.statistic = statistic_;
  ContenderResult& row = result.contenders.emplace_back(entrant_.row);
  if (soak_.timeline.empty()) return result;

  // After a failure, the timeline that led up to it is what the user most wants to see.
  Soak& soak = row.soak.emplace(soak_);
  soak.slowdown = slowdown_of(soak.timeline);
  result.measuring_time = soak.timeline.back().time;
  if (row.status != Status::failed) {
    row.metrics["latency"] = latency_.summarize(statistic_);
    row.calls = passes_;
    row.throughput = static_cast<double>(passes_) / busy_.count();
  }
  if (entrant_.gpu) result.telemetry.push_back(telemetry_.summarize(row.device));
  diagnose_telemetry(result);
  if (soak.slowdown > notable_slowdown) {
    warn(result, WarningCode::slowdown,
         "{} lost {:.0f}% of its throughput during the soak. Check its cooling and "
         "power, and what else runs on it.",
         row.device, 100 * *soak.slowdown);
  }
  if (soak.changed_passes > 0) {
    warn(result, WarningCode::result_changed,
         "{} gave another result in {} of {} identical passes, which points to "
         "faulty hardware. Take it out of service.",
         row.device, soak.changed_passes, passes_);
  }
  return result;
}

}  // namespace infermeter::ops
