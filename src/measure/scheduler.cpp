#include "measure/scheduler.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "measure/energy_pass.hpp"

namespace infermeter {
namespace {

/// A contender that gets a second try must not leave its first one unmentioned.
void note_second_try(CaseRecord& record, std::size_t contender, const std::string& reason) {
  warn(record.header, WarningCode::worker_restarted,
       "{} failed beside the others, and was started again alone: {}. Free some "
       "memory to have the contenders take turns.",
       record.entries[contender].row.name, reason);
}

}  // namespace

Scheduler::Scheduler(const Study& study, Bench& bench)
    : study_(study),
      bench_(bench),
      pool_(study, bench),
      random_(study.schedule.order_seed),
      cores_(bench.cores()),
      rules_(study.cases.size()) {
  for (std::size_t i = 0; i < study.cases.size(); ++i) records_.emplace_back(study, i);
}

void Scheduler::run() {
  load_all();
  for (std::int64_t repeat = 0;
       bench_.any_goes_on(!std::ranges::all_of(records_, &CaseRecord::finished)); ++repeat) {
    for (CaseRecord& record : records_) {
      others_awaited_ = false;
      if (!record.finished) advance(record, repeat);
      await_others(record);
      bench_.share(record.index, [&] { return record.result(); });
    }
    if (repeat == 0) trace_paired_cases();
    const Seconds start = bench_.now();
    pool_.stop_all();
    stop_cost_ = bench_.now() - start;
  }
  measure_energy(context(), records_);
}

void Scheduler::advance(CaseRecord& record, std::int64_t repeat) {
  const Seconds start = bench_.now();
  const Seconds measured = record.header.measuring_time;
  run_case(record, repeat);
  record.answers.close();
  // Restarting is all that is neither measuring nor checking, with a share of what no one case
  // caused.
  const Seconds overhead = bench_.now() - start - (record.header.measuring_time - measured) -
                           std::exchange(check_cost_, {});
  const Progress progress{
      repeat + 1,
      record.rounds(record.survivors()),
      record.paired,
      record.header.measuring_time - record.disturbed_time,
      overhead + (repeat == 0 ? first_restart_share(record) : stop_cost_ / records_.size()),
      record.host.is_busy()};
  const auto& rule = rules_[record.index];
  const Decision decision =
      progress.rounds.empty() || !rule ? Decision{true} : rule->decide(progress);
  record.finished = decision.stop;
  record.header.look_confidence = decision.confidence;
}

/// The first workers were started and loaded for all cases. A fork will not import again.
Seconds Scheduler::first_restart_share(const CaseRecord& record) const {
  const bool forked = std::ranges::any_of(
      record.entries, [](const ContenderRecord& entry) { return entry.row.forked == true; });
  return (load_cost_ + (forked ? Seconds{} : start_cost_)) / records_.size();
}

void Scheduler::await_others(const CaseRecord& record) {
  if (!std::exchange(others_awaited_, true)) bench_.await_others(record.index);
}

/// Every model is loaded before any is run, because one may say the shapes that another leaves
/// open.
void Scheduler::load_all() {
  const Seconds start = bench_.now();
  std::vector<std::size_t> all(study_.contenders.size());
  std::iota(all.begin(), all.end(), 0);
  bool together = study_.schedule.interleave;
  if (together) pool_.start(all);
  start_cost_ = bench_.now() - start;
  std::vector<const ModelInfo*> models;
  for (const std::size_t contender : all) {
    std::optional<std::string> crowded;
    for (bool alone = !together;; alone = true) {
      try {
        if (alone) pool_.stop_all();
        pool_.loaded(contender);
        together = !alone;
        for (CaseRecord& record : records_) {
          if (crowded) note_second_try(record, contender, *crowded);
        }
      } catch (const Error& error) {
        pool_.stop(contender);
        if (error.cause() == Cause::memory && pool_.others_loaded(contender)) {
          crowded = error.what();
          continue;
        }
        for (CaseRecord& record : records_) record.entries[contender].set_failed(error);
      }
      break;
    }
    models.push_back(pool_.model(contender));
  }
  for (CaseRecord& record : records_) record.paired = together;
  load_cost_ = bench_.now() - start - start_cost_;
  bench_.review(models);
}

void Scheduler::run_case(CaseRecord& record, std::int64_t repeat) {
  std::vector<std::size_t> waiting = record.survivors();
  while (record.paired && !waiting.empty()) {
    try {
      run_repeat(record, waiting, repeat);
      return;
    } catch (const MemoryConflict& crowded) {
      // If it fails alone too, that is its own failure, and the others can still take turns.
      run_one_by_one(record, {crowded.contender}, repeat);
      record.paired = record.entries[crowded.contender].failed();
      if (!record.paired) note_second_try(record, crowded.contender, crowded.reason);
      waiting = record.survivors();
      std::erase(waiting, crowded.contender);
    }
  }
  run_one_by_one(record, waiting, repeat);
}

void Scheduler::run_one_by_one(CaseRecord& record, std::vector<std::size_t> contenders,
                               std::int64_t repeat) {
  // The order alternates, so that steady drift favours nobody.
  if (repeat % 2 == 1) std::ranges::reverse(contenders);
  for (const std::size_t contender : contenders) {
    pool_.stop_all();
    run_repeat(record, {contender}, repeat);
    if (repeat == 0) RepeatRunner(context(), record, {contender}, repeat).profile(Probe::trace);
    pool_.stop_all();
  }
}

void Scheduler::run_repeat(CaseRecord& record, std::vector<std::size_t> contenders,
                           std::int64_t repeat) {
  const Seconds start = bench_.now();
  RepeatRunner runner(context(), record, std::move(contenders), repeat);
  runner.prepare();
  const Seconds preparing = bench_.now() - start;
  const auto check = [&](auto step) {
    const Seconds begun = bench_.now();
    step();
    check_cost_ += bench_.now() - begun;
  };
  check([&] {
    runner.check_before_timing(((start_cost_ + load_cost_) / records_.size()) + preparing);
  });
  auto& rule = rules_[record.index];
  if (!rule) {
    rule = choose_repeat_rule(study_.schedule_for(record.index), record.judging,
                              record.survivors().size(), first_restart_share(record) + preparing);
  }
  const std::string label = records_.size() > 1 ? " " + record.header.name : "";
  const std::string activity = fmt::format("measuring{}, repeat {}", label, repeat + 1);
  await_others(record);
  runner.measure(*rule, [&](double share) {
    const double cases =
        (static_cast<double>(record.index) + share) / static_cast<double>(records_.size());
    bench_.report(activity, rule->case_progress(repeat, cases));
  });
  check([&] { runner.check_after_timing(); });
  if (repeat == 0) runner.profile(Probe::events);
}

/// Tracing comes last in these workers' lives. The last case goes first, since it is still bound.
void Scheduler::trace_paired_cases() {
  for (auto record = records_.rbegin(); record != records_.rend(); ++record) {
    if (record->paired)
      RepeatRunner(context(), *record, record->survivors(), 0).profile(Probe::trace);
  }
}

std::vector<CaseResult> Scheduler::results() const {
  std::vector<CaseResult> results;
  results.reserve(records_.size());
  for (const CaseRecord& record : records_) results.push_back(record.result());
  return results;
}

bool Scheduler::has_measurements() const {
  return std::ranges::any_of(records_, [](const CaseRecord& record) {
    return std::ranges::any_of(record.entries,
                               [](const ContenderRecord& e) { return e.calls > 0 && !e.failed(); });
  });
}

}  // namespace infermeter
