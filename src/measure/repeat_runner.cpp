#include "measure/repeat_runner.hpp"

#include <algorithm>
#include <set>

#include "base/balanced_order.hpp"
#include "judge/comparisons.hpp"
#include "measure/turns.hpp"

namespace infermeter {
namespace {

constexpr Seconds telemetry_period{0.1};
/// A thread that shares its core loses about half of its time.
constexpr double loss_on_a_shared_core = 0.3;
/// Profiling takes ten rounds, or fewer once a contender has had this many turns' worth of time.
constexpr int profile_budget = 20;
constexpr std::int64_t least_profile_rounds = 3;
constexpr std::int64_t most_profiled_calls = 50;

}  // namespace

RepeatRunner::RepeatRunner(RunContext context, CaseRecord& record,
                           std::vector<std::size_t> contenders, std::int64_t repeat)
    : context_(context),
      record_(record),
      schedule_(context.study.schedule_for(record.index)),
      contenders_(std::move(contenders)),
      repeat_(repeat),
      checks_({context.bench, context.pool,
               [this](std::size_t contender, const std::function<void()>& step) {
                 attempt(contender, [&](const ContenderRecord& /*entry*/) { step(); });
               },
               [this](std::size_t contender) { return warmup_rules(contender).early_limit; }},
              record, contenders_, repeat) {}

template <class Step>
void RepeatRunner::attempt(std::size_t contender, Step step) {
  ContenderRecord& entry = record_.entries[contender];
  if (entry.failed()) return;
  try {
    step(entry);
  } catch (const Error& error) {
    context_.pool.stop(contender);
    // The failed turn has no account, and must not pass for the work of other processes.
    record_.host.restart(context_.bench.now(), context_.bench.core_times());
    if (error.cause() == Cause::memory && context_.pool.others_loaded(contender))
      throw MemoryConflict(contender, error.what());
    entry.set_failed(error);
  }
}

std::vector<std::size_t> RepeatRunner::alive() const {
  std::vector<std::size_t> indices = contenders_;
  std::erase_if(indices, [&](std::size_t i) { return record_.entries[i].failed(); });
  return indices;
}

Pace RepeatRunner::pace(std::size_t contender) const {
  const bool on_gpu = context_.study.contenders[contender].gpu.has_value();
  return {schedule_.turn_length, on_gpu && context_.study.timing == Timing::pipelined,
          contenders_.size() == 1};
}

WarmupRules RepeatRunner::warmup_rules(std::size_t contender) const {
  const bool may_compile = context_.pool.model(contender)->compiles ||
                           schedule_.first_call_timeout == schedule_.load_timeout;
  WarmupRules rules;
  rules.calls = schedule_.warmup ? schedule_.warmup : record_.entries[contender].warmup_calls;
  rules.budget = schedule_.warmup_budget;
  rules.pace = pace(contender);
  rules.limit = call_limit();
  rules.early_limit = may_compile ? Limit{schedule_.load_timeout, "--load-timeout"}
                                  : Limit{schedule_.first_call_timeout,
                                          "--timeout; if it compiles, set --load-timeout too"};
  return rules;
}

/// The baseline is the first to get here, unless it has failed.
void RepeatRunner::note_outputs_to_borrow(Worker& worker, Limit limit) {
  const auto borrows = [&](std::size_t contender) {
    const ModelInfo* model = context_.pool.model(contender);
    return model != nullptr && model->borrows_outputs;
  };
  if (record_.outputs_to_borrow || std::ranges::none_of(record_.survivors(), borrows)) return;
  std::vector<Tensor> outputs = worker.run_trial({}, limit).outputs;
  std::erase_if(outputs, [](const Tensor& output) { return output.content != Content::numbers; });
  for (Tensor& output : outputs) output.data = Bytes();
  record_.outputs_to_borrow = std::move(outputs);
}

WarmupOutcome RepeatRunner::bind_and_warm(std::size_t contender) {
  ContenderRecord& entry = record_.entries[contender];
  Worker& worker = context_.pool.loaded(contender);
  context_.bench.report("warming up " + entry.row.name, std::nullopt);
  Assignment assignment = context_.bench.assign(record_.index, contender);
  entry.row.items_per_call = assignment.items;
  entry.check.inputs = std::move(assignment.inputs);
  entry.row.inputs.clear();
  for (const Tensor& input : assignment.workload.inputs) entry.row.inputs.push_back(input.info);
  if (context_.pool.model(contender)->borrows_outputs && record_.outputs_to_borrow)
    assignment.workload.outputs = *record_.outputs_to_borrow;
  worker.bind(std::move(assignment.workload), {schedule_.load_timeout, "--load-timeout"});
  context_.pool.bound_case(contender) = record_.index;

  const WarmupRules rules = warmup_rules(contender);
  const Seconds first_call = worker.first_call(rules.early_limit);
  if (!entry.row.first_call_time) entry.row.first_call_time = first_call;
  const WarmupOutcome outcome = warm_up(worker, first_call, rules);
  entry.call_time = outcome.call_time;
  if (outcome.calls_enough) entry.warmup_calls = outcome.calls_enough;
  return outcome;
}

void RepeatRunner::prepare() {
  // The first to load gets other memory than the last, so later repeats vary the order.
  std::vector<std::size_t> order = alive();
  if (repeat_ > 0) context_.random.shuffle(order);
  context_.pool.start(order);
  for (const std::size_t contender : order) {
    attempt(contender, [&](ContenderRecord& entry) {
      const Warmup warmup = bind_and_warm(contender).summary;
      Worker& worker = context_.pool.loaded(contender);
      const WorkerStatus status = worker.status(warmup_rules(contender).early_limit);
      entry.add_status(status);
      // This comes after the status, whose peak of memory is exact only before the first trial.
      note_outputs_to_borrow(worker, warmup_rules(contender).early_limit);
      compilations_[contender] = status.backend.compilations;
      if (entry.row.warmup) return;
      entry.row.warmup = warmup;
      entry.row.load_time = context_.pool.model(contender)->load_time;
      entry.weights_digest = context_.pool.model(contender)->weights_digest;
    });
  }
}

void RepeatRunner::check_before_timing(Seconds start_cost) {
  checks_.before_timing(start_cost);
  // Other inputs may take other branches, and compiling those is no fault of the timed calls.
  for (auto& [contender, count] : compilations_) {
    if (repeat_ > 0 || count == 0) continue;
    attempt(contender, [&, index = contender, &compiled = count](ContenderRecord& entry) {
      const WorkerStatus status =
          context_.pool.loaded(index).status(warmup_rules(index).early_limit);
      entry.add_status(status);
      compiled = status.backend.compilations;
    });
  }
}

void RepeatRunner::take_turn(std::size_t contender, TurnRequest request) {
  ContenderRecord& entry = record_.entries[contender];
  request.core = core_;
  request.crowded = crowded_;
  checks_.before_turn(contender, request);
  Limit limit = turn_limit(call_limit(), request, entry.call_time);
  if (request.probe == Probe::trace) limit.time += Seconds{60};  // CUPTI is slow to start.
  Turn turn = context_.pool.loaded(contender).take_turn(request, limit);
  for (const auto& [metric, samples] : turn.samples) {
    if (metric_info(metric).unit.kind == Unit::Kind::time && !samples.empty() &&
        Seconds{std::ranges::max(samples)} > call_limit().time) {
      fail(Cause::timeout, "timed out: a call took longer than {} (--timeout)",
           format_duration(call_limit().time));
    }
  }
  if (request.probe == Probe::clock) {
    HostLog& host = record_.host;
    host.add_turn(contender, turn.contention, context_.bench.now(), context_.bench.core_times());
    if (turn.pinned && turn.contention.waited > loss_on_a_shared_core * turn.contention.span &&
        host.has_others())
      context_.cores.avoid_current();
  }
  checks_.after_turn(contender, turn);
  entry.add_turn(record_.next_round, repeat_, request, turn);
}

void RepeatRunner::sample_gpus() {
  std::set<int> gpus;
  for (const std::size_t contender : alive()) {
    if (const auto gpu = context_.study.contenders[contender].gpu) gpus.insert(*gpu);
  }
  for (const int gpu : gpus)
    record_.telemetry[gpu].add(context_.bench.sample(gpu), context_.pool.loaded_on(gpu));
}

/// For an exact count, all make the same calls in a round, so that all finish together.
std::int64_t RepeatRunner::common_calls(std::int64_t calls_left, std::int64_t rounds_done,
                                        double jitter) const {
  if (schedule_.idle > Seconds{}) return 1;
  const std::int64_t rounds_left = std::max<std::int64_t>(1, least_rounds - rounds_done);
  std::int64_t calls = std::max<std::int64_t>(1, calls_left / rounds_left);
  for (const std::size_t i : alive())
    calls = std::min(calls, size_turn(record_.entries[i].call_time, pace(i), jitter).calls);
  return calls;
}

void RepeatRunner::measure(const RepeatRule& rule, const std::function<void(double)>& on_round) {
  const std::optional<std::int64_t> due = rule.calls_due(repeat_);
  const std::int64_t due_before = repeat_ == 0 ? 0 : rule.calls_due(repeat_ - 1).value_or(0);
  // Contenders that run one after another share the case's time.
  const double share =
      static_cast<double>(contenders_.size()) /
      static_cast<double>(std::max(contenders_.size(), record_.survivors().size()));
  BalancedOrder order(contenders_.size(), context_.random);
  Effort effort;
  LookSchedule width_looks{.next = 2, .parts = 10};
  std::int64_t calls_made = due_before;
  std::optional<Seconds> last_sample;
  // An exact count and a typed time leave no room to make up for a round.
  const bool repeats_rounds = !due && !schedule_.max_time_is_strict && contenders_.size() > 1 &&
                              record_.judging.statistic == Statistic::median;
  std::int64_t disturbed = 0;
  record_.host.restart(context_.bench.now(), context_.bench.core_times());
  for (double progress = 0; progress < 1 && !alive().empty();) {
    const Seconds start = context_.bench.now();
    const double jitter = context_.random.uniform();
    const std::int64_t calls = due ? common_calls(*due - calls_made, effort.rounds, jitter) : 0;
    calls_made += calls;
    if (contenders_.size() > 1) core_ = context_.cores.next();
    crowded_ = context_.cores.is_crowded();
    ++record_.next_round;
    for (const std::size_t place : order.next()) {
      const std::size_t contender = contenders_[place];
      attempt(contender, [&](const ContenderRecord& entry) {
        TurnRequest request = size_turn(entry.call_time, pace(contender), jitter);
        if (due) request.calls = std::min(calls, *due - entry.calls);
        // The call before the wait makes the caches the contender's own, as a service's would be.
        if (schedule_.idle > Seconds{})
          request = {.rewarm = 1,
                     .calls = std::min<std::int64_t>(request.calls, 1),
                     .idle = schedule_.idle};
        if (request.calls > 0) take_turn(contender, request);
      });
    }
    const Seconds end = context_.bench.now();
    record_.header.measuring_time += end - start;
    // Making up for disturbed rounds at most doubles a repeat.
    if (record_.host.end_round() && repeats_rounds && disturbed <= effort.rounds) {
      ++disturbed;
      record_.mark_disturbed(end - start);
    } else {
      effort.time += (end - start) / share;
      ++effort.rounds;
    }
    if (!last_sample || end - *last_sample >= telemetry_period) {
      sample_gpus();
      last_sample = end;
    }
    if (!due && width_looks.is_due(effort.rounds)) {
      const LatencyRounds rounds = record_.rounds(alive(), repeat_);
      effort.half_width =
          widest_interval(rounds, record_.judging.statistic, record_.paired).half_width;
    }
    progress = rule.repeat_progress(repeat_, effort);
    if (due) {
      progress = std::max(progress, static_cast<double>(calls_made - due_before) /
                                        static_cast<double>(*due - due_before));
    }
    on_round(progress);
  }
  for (const std::size_t contender : contenders_) {
    attempt(contender, [&](ContenderRecord& entry) {
      const WorkerStatus status =
          context_.pool.loaded(contender).status(warmup_rules(contender).early_limit);
      entry.add_status(status);
      entry.recompiled = entry.recompiled || status.backend.compilations > compilations_[contender];
    });
  }
}

void RepeatRunner::profile(Probe probe) {
  std::vector<std::size_t> active = alive();
  std::erase_if(active, [&](std::size_t i) { return !context_.study.contenders[i].gpu; });
  if (active.empty() || schedule_.host_only || (probe == Probe::trace && !schedule_.trace)) return;
  // Calls that follow each other closely would not explain one that comes after a wait.
  if (schedule_.idle > Seconds{}) return;
  // The latency is already known, so a failure here costs only the figures that are being added.
  std::set<std::size_t> dropped;
  const auto tolerate = [&](std::size_t contender, auto step) {
    try {
      if (!dropped.contains(contender)) step();
    } catch (const Error& error) {
      context_.pool.stop(contender);
      dropped.insert(contender);
      warn(record_.header, WarningCode::not_profiled, "{} has no {} time: {}",
           record_.entries[contender].row.name, probe == Probe::trace ? "kernel" : "device",
           error.what());
    }
  };
  for (const std::size_t contender : active) {
    if (context_.pool.bound_case(contender) != record_.index)
      tolerate(contender, [&] { bind_and_warm(contender); });
  }
  context_.bench.report(probe == Probe::trace ? "tracing kernels" : "timing the device",
                        std::nullopt);
  BalancedOrder order(active.size(), context_.random);
  std::optional<Seconds> start;  // It leaves out the first round, which starts the tracer.
  for (std::int64_t round = 0; round < least_rounds; ++round) {
    ++record_.next_round;
    for (const std::size_t place : order.next()) {
      const std::size_t contender = active[place];
      TurnRequest request = size_turn(record_.entries[contender].call_time, pace(contender), 0);
      request.probe = probe;
      if (probe == Probe::trace || !pace(contender).pipelined) {
        request.calls = std::min(request.calls, most_profiled_calls);
        request.rewarm = std::min(request.rewarm, most_profiled_calls);
      }
      tolerate(contender, [&] { take_turn(contender, request); });
    }
    if (!start) start = context_.bench.now();
    const Seconds budget = schedule_.turn_length * profile_budget * active.size();
    // A comparison of profiled metrics needs all its rounds for a verdict.
    const bool compared =
        active.size() > 1 && gets_verdict(metric_info("kernel"), record_.header.kind);
    if (!compared && round + 1 >= least_profile_rounds && context_.bench.now() - *start > budget)
      break;
  }
}

}  // namespace infermeter
