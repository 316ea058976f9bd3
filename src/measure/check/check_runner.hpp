#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "measure/case_record.hpp"
#include "measure/worker_pool.hpp"

namespace infermeter {

/// Puts the questions of the check to one set of workers, and gives their turns the user's rows.
/// Only the first repeat is checked.
class CheckRunner {
 public:
  /// The repeat that owns the workers lends these.
  struct Host {
    Bench& bench;
    WorkerPool& pool;
    /// It runs a step unless the contender has failed, and fails it if the step throws.
    std::function<void(std::size_t contender, const std::function<void()>& step)> attempt;
    std::function<Limit(std::size_t contender)> limit;
  };

  CheckRunner(Host host, CaseRecord& record, std::vector<std::size_t> contenders,
              std::int64_t repeat);

  /// `start_cost` is what starting and warming these workers took. The check's effort follows it.
  void before_timing(Seconds start_cost);
  /// These two surround a contender's timed turn, and throw what its worker throws.
  void before_turn(std::size_t contender, TurnRequest& request);
  void after_turn(std::size_t contender, Turn& turn);
  void after_timing();

 private:
  [[nodiscard]] bool is_active() const;
  [[nodiscard]] bool is_thorough() const;
  [[nodiscard]] std::vector<std::size_t> alive() const;
  /// Returns the inputs by which rows are counted, or null if the program does not make them.
  [[nodiscard]] const ResolvedInputs* layout() const;
  [[nodiscard]] std::int64_t batches() const;
  [[nodiscard]] bool rows_vary_all_inputs() const;
  [[nodiscard]] std::int64_t round() const { return record_.next_round - first_round_; }
  [[nodiscard]] std::int64_t batch_of_round() const;
  [[nodiscard]] Question question_on(Question::Kind kind, std::int64_t batch,
                                     std::string when) const;
  [[nodiscard]] std::vector<Tensor> rows_for(std::size_t contender, std::int64_t batch) const;
  [[nodiscard]] std::optional<UnseenInputs> unseen_for(std::size_t contender, std::int64_t variant);

  Trial run_trial(std::size_t contender, TrialRequest request);
  void deliver_rows(std::size_t contender, std::int64_t batch);
  void settle();
  SelfCheck compare_with_itself(std::size_t contender, const std::vector<Tensor>& first);
  void ask_first();
  void ask_first_again();
  void ask_unseen(bool after_timing, bool new_buffers);
  void ask_all_rows();
  void ask_before_timing(Seconds start, Seconds start_cost);
  bool time_pair(std::size_t contender);
  void clear_or_confirm_penalties();

  /// Contenders mostly take the same inputs, which are then made once.
  struct Made {
    std::int64_t variant = 0;
    std::size_t contender = 0;
    std::optional<UnseenInputs> unseen;
  };

  Host host_;
  CaseRecord& record_;
  std::vector<std::size_t> contenders_;
  std::int64_t repeat_;
  std::int64_t first_round_;
  std::int64_t variant_ = 0;
  Made made_;
};

}  // namespace infermeter
