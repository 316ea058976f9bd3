#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/uncopyable.hpp"
#include "measure/study.hpp"

namespace infermeter {

/// Holds the live workers, at most one for each contender.
class WorkerPool : Uncopyable {
 public:
  WorkerPool(const Study& study, Bench& bench);
  ~WorkerPool() { stop_all(); }

  /// Starts those that are not running, all at once, since importing a runtime is not timed.
  void start(std::span<const std::size_t> contenders);
  /// Returns the contender's worker, which it starts and loads if need be. Throws its failure.
  Worker& loaded(std::size_t contender);
  /// Returns what the contender said when it first loaded, or null.
  [[nodiscard]] const ModelInfo* model(std::size_t contender) const;

  /// Returns the case that the contender's worker has bound, which the caller keeps up to date.
  std::optional<std::size_t>& bound_case(std::size_t contender) {
    return slots_[contender].bound_case;
  }

  [[nodiscard]] bool others_loaded(std::size_t contender) const;
  [[nodiscard]] std::int64_t loaded_on(int gpu) const;

  void stop(std::size_t contender);
  void stop_all();

 private:
  struct Slot {
    std::unique_ptr<Worker> worker;
    std::optional<Error> start_failure;
    bool loaded = false;
    std::optional<std::size_t> bound_case;
  };

  const Study& study_;
  Bench& bench_;
  std::vector<Slot> slots_;
  std::vector<std::optional<ModelInfo>> models_;
};

}  // namespace infermeter
