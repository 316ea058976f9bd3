#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "judge/agreement.hpp"
#include "judge/agreement/rules.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// Judges a batch of one row by the user's own function, and throws `Error` if that fails.
using UserRule =
    std::function<RowVerdict(std::span<const Tensor> baseline, std::span<const Tensor> contender)>;

/// This is what the rules may know beside the outputs. Each part may be empty.
struct RuleContext {
  /// It has the true class of each of the user's rows, which is negative where it is not known.
  std::vector<std::int64_t> true_labels;
  /// It names one of the user's rows, as in "reviews.txt line 12".
  std::function<std::string(std::int64_t row)> row_name;
  UserRule user_rule;
  /// If the rows were put in another order, this has the place of each in the user's file.
  std::vector<std::int64_t> origins;
  /// If this is given, the true labels hold only for a model with so many classes.
  std::optional<std::int64_t> assumed_classes;
};

/// A sample describes the call whose outputs are compared.
struct Sample {
  std::string when;  ///< Messages say this of the call, as in "after timing".
  /// If the inputs are the user's rows, the batch starts with this one. A row may come many times.
  std::optional<std::int64_t> first_row;
  /// After so many rows the user's have run out, and start again from row 0. Zero stands for all.
  std::int64_t rows = 0;
  /// The batch has so many rows, with its padding. Zero leaves that to the outputs' first axis.
  std::int64_t batch = 0;
  /// If the call's inputs are given, the tokens that an attention mask hides are left out.
  std::span<const Tensor> inputs;
  bool is_unseen = false;  ///< No earlier call had these inputs.
};

/// Decides whether one contender gives the baseline's answers, from any number of calls. It keeps
/// no outputs.
class OutputJudge {
 public:
  /// `tolerance` is the relative error that the precision explains.
  OutputJudge(const Judging& judging, double tolerance, RuleContext context);
  OutputJudge(OutputJudge&& other) noexcept;
  OutputJudge& operator=(OutputJudge&& other) noexcept;
  OutputJudge(const OutputJudge&) = delete;
  OutputJudge& operator=(const OutputJudge&) = delete;
  ~OutputJudge();

  /// Takes the outputs of two calls of the baseline on one input. Call it before `add`.
  void add_floor(std::span<const Tensor> baseline, std::span<const Tensor> baseline_again,
                 const Sample& sample = {});
  /// Takes both sides' outputs for one input. It throws an `Error` that should end the run if the
  /// rule does not fit the baseline's outputs, or if the user's rule fails.
  void add(std::span<const Tensor> baseline, std::span<const Tensor> contender,
           const Sample& sample);
  [[nodiscard]] OutputCheck result() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace infermeter
