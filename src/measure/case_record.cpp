#include "measure/case_record.hpp"

#include <algorithm>

#include "judge/comparisons.hpp"
#include "measure/diagnose.hpp"

namespace infermeter {
namespace {

constexpr std::size_t top_kernels = 10;

Kernels summarize_kernels(const Turn& traced, std::int64_t calls) {
  const auto each = static_cast<double>(calls);
  Kernels kernels{static_cast<double>(traced.kernel_launches) / each, traced.transfer_time / each,
                  traced.activities};
  std::ranges::sort(kernels.top, std::greater{}, &KernelUse::time);
  kernels.top.resize(std::min(kernels.top.size(), top_kernels));
  for (KernelUse& use : kernels.top) {
    use.launches /= each;
    use.time /= each;
  }
  return kernels;
}

ContenderResult summarize(const ContenderRecord& entry, Statistic statistic, bool finished) {
  ContenderResult row = entry.row;
  if (entry.failed() || entry.calls == 0) return row;
  if (finished) row.status = Status::ok;
  for (const auto& [name, series] : entry.series) row.metrics[name] = series.summarize(statistic);
  row.calls = entry.calls;
  if (entry.elapsed > Seconds{}) {
    row.throughput = static_cast<double>(entry.calls) *
                     static_cast<double>(row.items_per_call.value_or(1)) / entry.elapsed.count();
  }
  if (entry.traced_calls > 0) row.kernels = summarize_kernels(entry.traced, entry.traced_calls);
  return row;
}

}  // namespace

std::span<const Round> ContenderRecord::rounds() const {
  const auto found = series.find("latency");
  return found == series.end() ? std::span<const Round>{} : found->second.rounds();
}

void ContenderRecord::add_turn(std::int64_t round, std::int64_t repeat, const TurnRequest& request,
                               const Turn& turn) {
  for (const auto& [metric, samples] : turn.samples)
    series[metric].add_round(round, repeat, samples);
  if (request.probe == Probe::clock) {
    calls += request.calls;
    elapsed += turn.elapsed;
    call_time = Seconds{rounds().back().median} + (turn.untimed / request.calls);
  } else if (request.probe == Probe::trace) {
    traced_calls += request.calls;
    traced.kernel_launches += turn.kernel_launches;
    traced.transfer_time += turn.transfer_time;
    for (const KernelUse& use : turn.activities) {
      auto total = std::ranges::find(traced.activities, use.name, &KernelUse::name);
      if (total == traced.activities.end())
        total = traced.activities.insert(total, {use.name, 0, {}});
      total->launches += use.launches;
      total->time += use.time;
    }
  }
}

void ContenderRecord::add_status(const WorkerStatus& status) {
  if (status.forked) row.forked = *status.forked && row.forked.value_or(true);
  row.precision = status.backend.precision;
  row.details = status.backend.details;
  row.placement = status.backend.placement;
  row.check = status.backend.check;
  row.imports = status.backend.imports;
  warnings = status.backend.warnings;
  check.add_status(status.backend, calls);
  const Memory earlier = row.memory.value_or(Memory{});
  row.memory = {std::max(earlier.host_peak_bytes, status.memory.host_peak_bytes),
                std::max(earlier.gpu_peak_bytes, status.memory.gpu_peak_bytes),
                std::max(earlier.gpu_allocated_bytes, status.memory.gpu_allocated_bytes)};
}

void ContenderRecord::set_failed(const Error& error) {
  row.status = Status::failed;
  row.error = error.what();
  row.cause = error.cause();
}

CaseRecord::CaseRecord(const Study& study, std::size_t case_index)
    : index(case_index), header(study.cases[case_index]), judging(study.judging) {
  header.timing = study.timing;
  header.statistic = judging.statistic;
  if (study.schedule.idle > Seconds{}) header.idle = study.schedule.idle;
  if (judging.metric != "latency") header.metric = judging.metric;
  for (const StudyContender& contender : study.contenders)
    entries.emplace_back().row = contender.row;
}

std::vector<std::size_t> CaseRecord::survivors() const {
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!entries[i].failed()) indices.push_back(i);
  }
  return indices;
}

LatencyRounds CaseRecord::rounds(std::span<const std::size_t> contenders,
                                 std::optional<std::int64_t> repeat) const {
  LatencyRounds found;
  for (const std::size_t contender : contenders) {
    auto& own = found.emplace_back(entries[contender].rounds());
    if (repeat) own = std::ranges::equal_range(own, *repeat, {}, &Round::repeat);
  }
  return found;
}

void CaseRecord::mark_disturbed(Seconds time) {
  disturbed_time += time;
  for (ContenderRecord& entry : entries) {
    for (auto& metric : entry.series) metric.second.mark_disturbed(next_round);
  }
}

CaseResult CaseRecord::result() const {
  CaseResult result = header;
  for (const ContenderRecord& entry : entries) {
    ContenderResult row = summarize(entry, judging.statistic, finished);
    if (row.calls) row.interference = host.interference(result.contenders.size());
    result.contenders.push_back(std::move(row));
  }
  result.host_load = host.load();
  if (const std::vector<std::size_t> alive = survivors(); !alive.empty()) {
    ComparisonSetup setup{.baseline = alive[0], .paired = paired, .host_is_busy = host.is_busy()};
    for (const std::size_t i : alive) {
      if (auto check = answers.result(alive[0], i)) setup.outputs[i] = std::move(*check);
    }
    add_comparisons(result, judging, setup);
  }
  apply_checks(*this, result);
  for (const auto& [gpu, log] : telemetry) {
    result.telemetry.push_back(log.summarize(fmt::format("cuda:{}", gpu)));
  }
  diagnose(*this, result);
  return result;
}

}  // namespace infermeter
