#pragma once

#include <string_view>

#include "judge/agreement/rules.hpp"
#include "load/apis/answer.hpp"

namespace infermeter::load {

inline constexpr const char* tokens_rule = "tokens";
/// Two tokens are in a near-tie if their log-probabilities are no further apart than this.
inline constexpr double usual_tie = 1;

/// Two texts agree if they are equal, or first part at a near-tie on both sides. A `tie` below zero
/// allows none. The reason quotes neither text.
[[nodiscard]] RowVerdict same_text(const Answer& baseline, const Answer& contender, double tie);

/// Says whether `reply` contains `truth`, in any case and not as a part of a longer word or number.
[[nodiscard]] bool contains_answer(std::string_view reply, std::string_view truth);

}  // namespace infermeter::load
