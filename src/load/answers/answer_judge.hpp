#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "judge/output_judge.hpp"
#include "load/apis/answer.hpp"
#include "plan/load_plan.hpp"

namespace infermeter::load {

/// These are the user's own functions. Each may be empty.
struct AnswerRules {
  UserRule agree;
  UserRule truth;  ///< It gets a reply and the true answer.
};

/// One request of the check, and what its replies are called in a report.
struct Question {
  std::string name;
  std::string truth;
};

/// Gives one side's answer to the question of that index, unless the request failed.
using AnswersOf = std::function<std::optional<Answer>(std::size_t question)>;

struct AnswerSheets {
  std::span<const Question> questions;
  AnswersOf baseline;
  AnswersOf baseline_again;
  AnswersOf contender;
  std::int64_t batch = 1;  ///< An answer of tensors has so many rows.
};

/// Decides whether a contender gives the baseline's answers, and lists the worst pairs.
[[nodiscard]] OutputCheck judge_answers(const AnswerSheets& sheets, const LoadPlan& plan,
                                        const AnswerRules& rules);

}  // namespace infermeter::load
