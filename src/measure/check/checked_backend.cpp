#include "measure/check/checked_backend.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "device/gpu.hpp"
#include "device/host.hpp"
#include "stats/distribution.hpp"

namespace infermeter {

CheckedBackend::CheckedBackend(std::unique_ptr<Backend> backend, const BackendSpec& spec)
    : backend_(std::move(backend)),
      checkable_(backend_->checkable()),
      pipelined_(spec.gpu && spec.timing == Timing::pipelined),
      copies_(spec.gpu && spec.timing == Timing::end_to_end),
      resets_(checkable_ != nullptr && spec.settings.contains("reset")),
      cold_(checkable_ != nullptr && setting(spec.settings, "cache") == "cold") {
  if (pipelined_ && (resets_ || cold_)) {
    reject(
        "{} needs a pause before each call, and --timing pipelined has none; use --timing compute",
        resets_ ? "reset" : "cache=cold");
  }
  if (cold_ && !spec.gpu) sweeper_.emplace();
}

void CheckedBackend::use_gpu(Gpu& gpu) {
  gpu_ = &gpu;
  backend_->use_gpu(gpu);
}

void CheckedBackend::bind(Workload workload) {
  changes_inputs_ = met_changed_inputs_ = false;
  changed_inputs_.clear();
  input_bytes_ = trial_bytes_ = 0;
  for (const Tensor& input : workload.inputs) input_bytes_ += std::ssize(input.data);
  backend_->bind(std::move(workload));
}

bool CheckedBackend::has_untimed_step() const {
  return checkable_ == nullptr ? backend_->has_untimed_step() : restores() || resets_ || cold_;
}

void CheckedBackend::untimed_step() {
  if (checkable_ == nullptr) return backend_->untimed_step();
  if (restores()) checkable_->restore_inputs();
  if (resets_) checkable_->reset();
  if (!cold_) return;
  wait();
  gpu_ != nullptr ? gpu_->empty_cache() : sweeper_->sweep();
}

BackendStatus CheckedBackend::status() {
  note_changes_by_turns();
  peak_at_status_ = peak_memory();
  BackendStatus status = backend_->status();
  // On a GPU, a backend may call the model and read its outputs to learn its precision.
  if (gpu_ != nullptr && peak_memory() > peak_at_status_) reset_peak_memory();
  status.changed_inputs.assign(changed_inputs_.begin(), changed_inputs_.end());
  status.met_changed_inputs =
      std::exchange(met_changed_inputs_, false) || (pipelined_ && changes_inputs_);
  return status;
}

std::optional<std::int64_t> CheckedBackend::peak_host_memory() const {
  const std::optional<std::int64_t>& peak = peak_at_status_;
  return peak ? std::optional(std::max<std::int64_t>(*peak - trial_bytes_, 0)) : std::nullopt;
}

/// A model that only just fits must not fail for the sake of a check.
bool CheckedBackend::has_room_for_new_buffers() const {
  return 2 * input_bytes_ < (gpu_ != nullptr ? gpu_->free_memory() : available_memory());
}

void CheckedBackend::wait() const {
  if (gpu_ != nullptr) gpu_->synchronize();
}

/// Says whether a call has changed the inputs. If so, it puts them right.
bool CheckedBackend::note_changes() {
  if (checkable_ == nullptr) return false;
  wait();
  const std::vector<std::string> names = checkable_->changed_inputs();
  if (names.empty()) return false;
  changed_inputs_.insert(names.begin(), names.end());
  changes_inputs_ = true;
  checkable_->restore_inputs();
  wait();
  return true;
}

/// A change that comes to light only after a turn may have spared that turn's calls their work.
void CheckedBackend::note_changes_by_turns() {
  const bool was_unguarded = !restores() && !copies_;
  if (note_changes() && was_unguarded) met_changed_inputs_ = true;
}

std::vector<Tensor> CheckedBackend::replace_inputs(std::vector<Tensor> inputs) {
  inputs = checkable_->replace_inputs(std::move(inputs));
  wait();
  return inputs;
}

/// Trials make one call at a time, so they can restore the inputs under any `--timing`.
void CheckedBackend::prepare_call() {
  if (changes_inputs_ && !restores()) checkable_->restore_inputs();
  untimed_step();
  wait();
}

Seconds CheckedBackend::time_call(bool keep) {
  const auto start = std::chrono::steady_clock::now();
  keep ? checkable_->call_and_keep() : backend_->call();
  wait();
  return std::chrono::steady_clock::now() - start;
}

/// Writing inputs cools the caches and lets threads fall asleep, so the call on seen inputs must
/// follow a write too.
void CheckedBackend::time_seen_inputs(TrialRequest& request, Trial& trial) {
  std::vector<double> times;
  for (std::int64_t i = 0; i < request.calls_before; ++i) {
    prepare_call();
    times.push_back(time_call(false).count());
  }
  trial.steady_latency = Seconds{median_of(std::move(times))};
  request.inputs = replace_inputs(replace_inputs(std::move(*request.inputs)));
  if (request.seed) checkable_->seed();
  prepare_call();
  trial.seen_latency = time_call(false);
}

void CheckedBackend::make_call(const TrialRequest& request, Trial& trial) {
  try {
    if (request.seed) checkable_->seed();
    prepare_call();
    if (request.poison) checkable_->poison();
    wait();
    trial.latency = time_call(true);
  } catch (const Error& error) {
    if (!request.may_refuse || error.cause() == Cause::memory) throw;
    trial.refusal = error.what();
  }
  if (!trial.refusal) trial.outputs = checkable_->take_outputs();
  note_changes();
}

Trial CheckedBackend::run_trial(TrialRequest request) {
  if (checkable_ == nullptr) return {backend_->outputs()};
  note_changes_by_turns();
  changes_inputs_ = changes_inputs_ || request.restore;
  Trial trial;
  if (!request.call) {
    replace_inputs(std::move(request.inputs).value());
    return trial;
  }
  if (request.draw) {
    trial.outputs = checkable_->draw_inputs(*request.draw);
    restart_peak_memory();
    return trial;
  }
  checkable_->begin_check();
  if (request.new_buffers && has_room_for_new_buffers()) checkable_->move_inputs();
  if (request.inputs && request.calls_before > 0) time_seen_inputs(request, trial);
  if (request.inputs) request.inputs = replace_inputs(std::move(*request.inputs));
  make_call(request, trial);
  if (request.inputs && !request.inputs_stay) replace_inputs(std::move(*request.inputs));
  checkable_->end_check();
  constexpr std::int64_t copies_in_a_trial = 3;
  std::int64_t bytes = input_bytes_;
  for (const Tensor& output : trial.outputs) bytes += std::ssize(output.data);
  trial_bytes_ = std::max(trial_bytes_, copies_in_a_trial * bytes);
  restart_peak_memory();
  trial.changed_inputs.assign(changed_inputs_.begin(), changed_inputs_.end());
  return trial;
}

}  // namespace infermeter
