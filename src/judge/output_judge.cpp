#include "judge/output_judge.hpp"

namespace infermeter {

class OutputJudge::State {
 public:
  double tolerance = 0;
  bool random = false;
  std::optional<OutputCheck> check;
};

OutputJudge::OutputJudge(const Judging& /*judging*/, double tolerance, RuleContext /*context*/)
    : state_(std::make_unique<State>()) {
  state_->tolerance = tolerance;
}
OutputJudge::OutputJudge(OutputJudge&& other) noexcept = default;
OutputJudge& OutputJudge::operator=(OutputJudge&& other) noexcept = default;
OutputJudge::~OutputJudge() = default;

void OutputJudge::add_floor(std::span<const Tensor> baseline,
                            std::span<const Tensor> baseline_again, const Sample& /*sample*/) {
  if (compare_outputs(baseline, baseline_again, state_->tolerance).reason) state_->random = true;
}

void OutputJudge::add(std::span<const Tensor> baseline, std::span<const Tensor> contender,
                      const Sample& sample) {
  if (state_->check && state_->check->agreement.reason) return;
  OutputCheck check = check_outputs(baseline, contender, state_->tolerance);
  if (check.agreement.reason && !sample.when.empty())
    *check.agreement.reason += " (" + sample.when + ")";
  if (!state_->check || !check.agreement.agree) state_->check = std::move(check);
}

OutputCheck OutputJudge::result() const {
  if (state_->random) return {.not_compared = {"the baseline differs from itself"}};
  return state_->check.value_or(OutputCheck{});
}

}  // namespace infermeter
