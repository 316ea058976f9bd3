#include "load/apis/token_clock.hpp"

#include <algorithm>
#include <utility>

namespace infermeter::load {

void TokenClock::reset() {
  choices_.clear();
  texts_ = blanks_ = 0;
  has_tool_call_ = has_reasoning_ = has_summary_ = false;
}

void TokenClock::add(std::size_t choice, const Piece& piece, Seconds time, Reply& reply) {
  if (choice >= choices_.size()) choices_.resize(choice + 1);
  Choice& own = choices_[choice];
  const bool opens = !std::exchange(own.seen, true) && piece.role;
  if (piece.answer || piece.reasoning) {
    ++texts_;
    if (own.first_text) reply.gaps.push_back(time - own.last_text);
    if (!own.first_text) own.first_text = time;
    if (piece.answer && !own.first_answer) own.first_answer = time;
    if (!reply.ttft) reply.ttft = time;
    own.last_text = time;
  } else if (piece.blank && !opens && !piece.finished && !own.finish) {
    ++blanks_;
    own.leading_blanks += own.first_text ? 0 : 1;
    if (!own.first_blank) own.first_blank = time;
    own.last_blank = time;
  }
  if (piece.finished && !own.finish) own.finish = time;
  has_tool_call_ = has_tool_call_ || piece.tool_call;
  has_reasoning_ = has_reasoning_ || piece.reasoning;
  has_summary_ = has_summary_ || piece.summary;
}

std::int64_t TokenClock::finished() const {
  return std::ranges::count_if(choices_, [](const Choice& one) { return one.finish.has_value(); });
}

bool TokenClock::all_finished() const {
  return finished() > 0 &&
         std::ranges::all_of(choices_, [](const Choice& one) { return !one.seen || one.finish; });
}

Seconds TokenClock::last_text() const {
  Seconds last{};
  for (const Choice& one : choices_) last = std::max(last, one.last_text);
  return last;
}

/// A chunk without text is a token if the server counted more tokens than the other chunks account
/// for. The end token, for one, shows only as a finish reason. Otherwise the chunk is bookkeeping.
Seconds TokenClock::end_of(const Choice& choice, std::optional<TokenCount> count) const {
  const std::int64_t streamed =
      count ? count->all - (has_reasoning_ ? 0 : count->reasoning) : texts_ + blanks_;
  Seconds end = choice.last_text;
  if (streamed > texts_ || !choice.first_text) end = std::max(end, choice.last_blank);
  if (streamed > texts_ + blanks_ || !choice.first_text)
    end = std::max(end, choice.finish.value_or(end));
  return end;
}

/// Divides the time for which each choice was seen to grow by the tokens that it gained meanwhile.
std::optional<Seconds> TokenClock::time_per_token(TokenCount count) const {
  // Reasoning that was not streamed token by token was over before the answer began.
  const bool answer_only = has_summary_ || (count.reasoning > 0 && !has_reasoning_);
  if (has_summary_ && count.reasoning == 0) return std::nullopt;
  const std::int64_t tokens = count.all - (answer_only ? count.reasoning : 0);
  const bool blanks_are_tokens = texts_ + blanks_ <= tokens;

  Seconds time{};
  std::int64_t steps = tokens;
  std::int64_t choices = 0;
  for (const Choice& one : choices_) {
    if (!one.seen) continue;
    ++choices;
    const auto text = answer_only ? one.first_answer : one.first_text;
    steps -= 1 + (text && blanks_are_tokens ? one.leading_blanks : 0);
    if (const auto start = text ? text : one.first_blank) time += end_of(one, count) - *start;
  }
  // Text that the server held back and sent in one piece says nothing about its pace, and neither
  // does a tool call's name and then all its arguments. A short answer may still be one piece and
  // an end token.
  constexpr std::int64_t most_tokens_in_a_piece_of_a_call = 8;
  const std::int64_t pieces = texts_ + blanks_;
  const bool held_back =
      (texts_ <= (has_tool_call_ ? 2 : 1) * choices && tokens > pieces + choices) ||
      (has_tool_call_ && (texts_ <= choices || tokens > most_tokens_in_a_piece_of_a_call * pieces));
  if (held_back || steps < 1 || time <= Seconds{}) return std::nullopt;
  // The tokens that start a character get no chunk until it is whole, so the first text may come
  // several tokens late. Only the server knows by how much.
  if (count.generating && choices == 1 && !answer_only && tokens > pieces)
    return std::max(time / steps, *count.generating / (tokens - 1));
  return time / steps;
}

void TokenClock::conclude(std::optional<TokenCount> count, Reply& reply) const {
  reply.latency = {};
  std::optional<Seconds> first_without_text;
  for (const Choice& one : choices_) {
    reply.latency = std::max(reply.latency, end_of(one, count));
    if (const auto first = one.first_blank ? one.first_blank : one.finish)
      first_without_text = std::min(first_without_text.value_or(*first), *first);
  }
  if (!reply.ttft) reply.ttft = first_without_text;
  if (count) reply.tpot = time_per_token(*count);
}

}  // namespace infermeter::load
