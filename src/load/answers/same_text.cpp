#include "load/answers/same_text.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"

namespace infermeter::load {
namespace {

/// Returns how much less likely than its own token a side found `other`, or else any other token.
double gap_to(const AnswerToken& own, const AnswerToken* other) {
  double gap = HUGE_VAL;
  for (const LikelyToken& rival : own.rivals) {
    if (other != nullptr ? rival.token == other->token : rival.token != own.token)
      gap = std::min(gap, std::abs(own.logprob - rival.logprob));
  }
  return gap;
}

}  // namespace

RowVerdict same_text(const Answer& baseline, const Answer& contender, double tie) {
  if (baseline.text == contender.text) return {.agrees = true, .proves = !baseline.text.empty()};
  const auto shared =
      std::ranges::mismatch(baseline.text, contender.text).in1 - baseline.text.begin();
  // The sooner they part, the worse.
  const double distance = 1 / static_cast<double>(shared + 1);
  const auto [theirs, own] = std::ranges::mismatch(baseline.tokens, contender.tokens, {},
                                                   &AnswerToken::token, &AnswerToken::token);
  const bool theirs_ended = theirs == baseline.tokens.end();
  const bool own_ended = own == contender.tokens.end();
  if (tie < 0 || baseline.tokens.empty() || contender.tokens.empty() || (theirs_ended && own_ended))
    return {false, distance,
            fmt::format("the texts part after {} bytes{}", shared,
                        tie < 0 ? "" : ", and no logprobs show a near-tie")};

  const auto place = theirs - baseline.tokens.begin() + 1;
  double gap = HUGE_VAL;
  if (!theirs_ended && !own_ended) {
    gap = std::max(gap_to(*theirs, &*own), gap_to(*own, &*theirs));
  } else if ((theirs_ended ? baseline : contender).ended_itself) {
    // Servers leave the end token out, so it shows only as the other side's close rival.
    gap = gap_to(theirs_ended ? *own : *theirs, nullptr);
  }
  if (gap <= tie) return {true};
  if (theirs_ended || own_ended)
    return {false, distance,
            fmt::format("{} ends before token {}, and the other goes on",
                        own_ended ? "its text" : "the baseline's text", place)};
  return {false, distance + std::min(gap, 100.0),
          std::isinf(gap)
              ? fmt::format(
                    "the texts part at token {}, which is not among the other side's most likely",
                    place)
              : fmt::format("the texts part at token {}, which one side finds {:.3g} times less "
                            "likely than its own",
                            place, std::exp(gap))};
}

bool contains_answer(std::string_view reply, std::string_view truth) {
  const std::string text = lower(reply);
  const std::string wanted = lower(truth);
  const auto is_digit = [&](std::size_t at) {
    return at < text.size() && std::isdigit(static_cast<unsigned char>(text[at])) != 0;
  };
  const auto is_in_a_word = [&](std::size_t at) {
    const bool parts_digits = at < text.size() && contains(".,", text.substr(at, 1)) &&
                              is_digit(at - 1) && is_digit(at + 1);
    const bool is_a_sign =
        at < text.size() && text[at] == '-' && is_digit(at + 1) && !is_digit(at - 1);
    return parts_digits || is_a_sign ||
           (at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0);
  };
  // A number may touch its unit, as in "5km".
  const auto goes_on = [&](std::size_t at) {
    const bool is_a_unit = is_digit(at - 1) && at < text.size() &&
                           std::isalpha(static_cast<unsigned char>(text[at])) != 0;
    return is_in_a_word(at - 1) && is_in_a_word(at) && !is_a_unit;
  };
  for (auto at = text.find(wanted); at != std::string::npos; at = text.find(wanted, at + 1)) {
    if (!goes_on(at) && !goes_on(at + wanted.size())) return true;
  }
  return false;
}

}  // namespace infermeter::load
