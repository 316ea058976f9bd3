#pragma once

#include "judge/output_judge.hpp"

namespace infermeter {

/// These are both sides' outputs for one input.
struct BothAnswers {
  std::span<const Tensor> baseline;
  std::span<const Tensor> contender;
};

/// Looks at the answers to inputs that were made by changing a file or an example. One that is far
/// from the baseline's may rest on a kept result, or on something that is true of the original.
class ChangedInputCheck {
 public:
  ChangedInputCheck(const Judging& judging, double tolerance, UserRule user_rule);

  /// `first` has the answers to the original, which show how much the two differ anyway.
  void add(BothAnswers first, BothAnswers now, const Sample& sample);
  /// Says why agreement has not been shown, if the answers were further off than noise explains.
  [[nodiscard]] std::optional<std::string> doubt() const;

 private:
  [[nodiscard]] bool passes_the_rule(BothAnswers now, const Sample& sample) const;

  Judging judging_;
  double tolerance_;
  UserRule user_rule_;
  std::int64_t answers_ = 0;
  std::int64_t far_answers_ = 0;
  bool is_noisy_ = false;  ///< Low precision may put an honest answer far off now and then.
  std::optional<std::string> reason_;
};

}  // namespace infermeter
