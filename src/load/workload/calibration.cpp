#include "load/workload/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "load/workload/words.hpp"

namespace infermeter::load {
namespace {

constexpr std::int64_t short_probe = 8;
/// This fits the shortest contexts.
constexpr std::int64_t usual_probe = 104;
constexpr std::int64_t longest_probe = 4096;

Reply probe(const Endpoint& endpoint, Client& client, std::int64_t count, std::uint64_t salt,
            bool ignore_eos = false) {
  RequestContent content{{""}};
  const std::uint64_t seed =
      scramble({salt, static_cast<std::uint64_t>(count), ignore_eos ? 1U : 0U});
  append_words(content.texts[0], count, seed, seed);
  if (endpoint.api().generates_text) content.output_tokens = 1;
  content.ignore_eos = ignore_eos;
  std::string request;
  endpoint.write_request(content, request);
  return endpoint.exchange(client, request, endpoint.readers(1));
}

}  // namespace

std::int64_t TokenScale::words_for(double tokens) const {
  return std::max<std::int64_t>(1, std::llround(tokens / per_word));
}

std::optional<TokenScale> measure_token_scale(const Endpoint& endpoint, Client& client,
                                              std::int64_t longest, std::uint64_t salt) {
  const auto tokens_of = [&](std::int64_t count) {
    const Reply reply = probe(endpoint, client, count, salt);
    return reply.ok() ? reply.input_tokens : std::nullopt;
  };
  const auto least = tokens_of(short_probe);
  const auto scale_by = [&](std::int64_t count) -> std::optional<TokenScale> {
    const auto more = least ? tokens_of(count) : std::nullopt;
    if (!least || !more) return std::nullopt;
    const double per_word =
        static_cast<double>(*more - *least) / static_cast<double>(count - short_probe);
    // No tokenizer puts so many words in one token, so such a count is made up.
    if (per_word < 0.25) return std::nullopt;
    return TokenScale{per_word, static_cast<double>(*least) - (per_word * short_probe)};
  };
  const std::optional<TokenScale> rough = scale_by(usual_probe);
  if (!rough || rough->per_word == 1) return rough;
  // Some words are several tokens here, so it takes more of them to know their average.
  const std::int64_t count =
      rough->words_for(static_cast<double>(std::min(longest, longest_probe)) - rough->overhead);
  return count > usual_probe ? scale_by(count).value_or(*rough) : rough;
}

bool refuses_ignore_eos(const Endpoint& endpoint, Client& client, std::uint64_t salt) {
  const Reply with = probe(endpoint, client, short_probe + 1, salt, true);
  return (with.cause == "http-400" || with.cause == "http-422") &&
         probe(endpoint, client, short_probe + 1, salt).ok();
}

}  // namespace infermeter::load
