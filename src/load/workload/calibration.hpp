#pragma once

#include <cstdint>
#include <optional>

#include "load/endpoint.hpp"

// These ask a server, before anything is measured, what lengths mean to it.
namespace infermeter::load {

/// How a server counts the tokens of made-up text.
struct TokenScale {
  double per_word = 1;
  double overhead = 0;  ///< Its template adds so many to any prompt.

  /// Returns the words that make `tokens`, or at least one.
  [[nodiscard]] std::int64_t words_for(double tokens) const;
};

/// Sends a few short prompts, or one of up to `longest` tokens. Gives nothing if the server does
/// not answer them with a count.
[[nodiscard]] std::optional<TokenScale> measure_token_scale(const Endpoint& endpoint,
                                                            Client& client, std::int64_t longest,
                                                            std::uint64_t salt);

/// Says whether the server fails a request with `ignore_eos` that it takes without.
[[nodiscard]] bool refuses_ignore_eos(const Endpoint& endpoint, Client& client, std::uint64_t salt);

}  // namespace infermeter::load
