#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "device/cache_sweeper.hpp"
#include "measure/backend.hpp"
#include "measure/check/trial.hpp"

namespace infermeter {

/// This is the worker's side of the checks. It runs trials, and gives a checkable backend its
/// untimed step: restoring the inputs, `reset` and `cache=cold`. Any other backend passes through.
class CheckedBackend final : public Backend {
 public:
  CheckedBackend(std::unique_ptr<Backend> backend, const BackendSpec& spec);

  void use_gpu(Gpu& gpu) override;
  ModelInfo load() override { return backend_->load(); }
  void unbind() override { backend_->unbind(); }
  void bind(Workload workload) override;
  void first_call() override { backend_->first_call(); }
  void call() override { backend_->call(); }
  Stages* stages() override { return backend_->stages(); }
  [[nodiscard]] bool has_untimed_step() const override;
  void untimed_step() override;
  [[nodiscard]] bool names_untimed_kernels() const override { return checkable_ == nullptr; }
  Checkable* checkable() override { return checkable_; }
  BackendStatus status() override;
  LayerReport inspect_layers(const LayerRequest& request) override {
    return backend_->inspect_layers(request);
  }
  std::string perform(const Task& task) override { return backend_->perform(task); }

  /// Finds out whether the first call changed its inputs.
  void learn_from_first_call() { note_changes(); }
  [[nodiscard]] Trial run_trial(TrialRequest request);
  /// Returns the highest resident memory from `bind` or the last trial up to the last `status`,
  /// without the checks' own.
  [[nodiscard]] std::optional<std::int64_t> peak_host_memory() const;

 private:
  [[nodiscard]] bool restores() const { return changes_inputs_ && !pipelined_ && !copies_; }
  [[nodiscard]] bool has_room_for_new_buffers() const;
  void wait() const;
  bool note_changes();
  void note_changes_by_turns();
  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs);
  void prepare_call();
  Seconds time_call(bool keep);
  void time_seen_inputs(TrialRequest& request, Trial& trial);
  void make_call(const TrialRequest& request, Trial& trial);

  std::unique_ptr<Backend> backend_;
  Checkable* checkable_;
  Gpu* gpu_ = nullptr;
  bool pipelined_;
  bool copies_;  ///< Every call starts by copying its inputs to the GPU.
  bool resets_;
  bool cold_;
  std::optional<CacheSweeper> sweeper_;

  // These belong to the case that is bound.
  std::int64_t input_bytes_ = 0;
  bool changes_inputs_ = false;
  std::set<std::string> changed_inputs_;
  bool met_changed_inputs_ = false;
  /// Trials leave up to this much memory with the C library's allocator.
  std::int64_t trial_bytes_ = 0;
  std::optional<std::int64_t> peak_at_status_;
};

}  // namespace infermeter
