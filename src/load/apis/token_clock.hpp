#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "load/reply.hpp"

namespace infermeter::load {

/// What one chunk of a stream holds for one choice.
struct Piece {
  bool answer = false;     ///< It holds text of the answer, or part of a tool call.
  bool tool_call = false;  ///< It holds part of a tool call.
  bool reasoning = false;  ///< It holds reasoning, in any form.
  bool summary = false;    ///< That reasoning is summarised or encrypted, not the model's tokens.
  bool blank = false;      ///< If it has no text, it may be a token that decodes to nothing.
  bool role = false;       ///< It names the speaker, as does a stream's opening, which is no token.
  bool finished = false;   ///< It holds a finish reason.
};

/// The server's own count of the tokens that it wrote, over all choices.
struct TokenCount {
  std::int64_t all = 0;
  std::int64_t reasoning = 0;  ///< These are among `all`.
  /// Only llama.cpp tells how long it took from the first token to the last.
  std::optional<Seconds> generating = {};
};

/// Notes when the tokens of a streamed reply came, and works out its token figures.
class TokenClock {
 public:
  void reset();
  /// Notes a piece, and gives `reply` its time to the first token and its gaps.
  void add(std::size_t choice, const Piece& piece, Seconds time, Reply& reply);
  /// Sets the latency and the time for each token. There must have been text or a finish reason.
  void conclude(std::optional<TokenCount> count, Reply& reply) const;

  /// Returns how many choices have had a finish reason.
  [[nodiscard]] std::int64_t finished() const;
  [[nodiscard]] bool all_finished() const;
  /// Returns when the last text of any choice came.
  [[nodiscard]] Seconds last_text() const;

 private:
  struct Choice {
    std::optional<Seconds> first_blank;
    std::optional<Seconds> first_text;
    std::optional<Seconds> first_answer;
    Seconds last_text{};
    Seconds last_blank{};
    std::optional<Seconds> finish;
    std::int64_t leading_blanks = 0;  ///< These came before any text.
    bool seen = false;
  };

  [[nodiscard]] Seconds end_of(const Choice& choice, std::optional<TokenCount> count) const;
  [[nodiscard]] std::optional<Seconds> time_per_token(TokenCount count) const;

  std::vector<Choice> choices_;
  std::int64_t texts_ = 0;  ///< This many pieces held an answer or reasoning.
  std::int64_t blanks_ = 0;
  bool has_tool_call_ = false;
  bool has_reasoning_ = false;
  bool has_summary_ = false;
};

}  // namespace infermeter::load
