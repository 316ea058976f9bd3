// The two APIs for generating text, whose replies are read alike.
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/limits.hpp"
#include "formats/archive.hpp"
#include "load/apis/api.hpp"
#include "load/apis/event_stream.hpp"
#include "load/apis/reply_json.hpp"
#include "load/apis/token_clock.hpp"

namespace infermeter::load {
namespace {

bool is_filled(Found text) { return !as<std::string_view>(text).value_or("").empty(); }

/// A role alone is no token; reasoning and tool calls are.
Piece read_delta(Found delta) {
  Piece piece;
  const auto fields = as<simdjson::dom::object>(delta);
  if (!fields) return piece;
  piece.blank = true;
  for (const auto [name, element] : *fields) {
    const Found value(Element{element});
    if (name == "content" || name == "refusal") {
      piece.answer = piece.answer || is_filled(value);
      // Mistral sends a list of parts, among them its reasoning.
      if (const auto type = as<std::string_view>(value.at(0)["type"]))
        (type == "thinking" ? piece.reasoning : piece.answer) = true;
    } else if (name == "reasoning_content" || name == "reasoning") {
      piece.reasoning = piece.reasoning || is_filled(value);
    } else if (name == "reasoning_details" && value.at(0).error() == simdjson::SUCCESS) {
      piece.summary = is_filled(value.at(0)["summary"]) || is_filled(value.at(0)["data"]);
      piece.reasoning = piece.reasoning || piece.summary || is_filled(value.at(0)["text"]);
    } else if (name == "tool_calls" || name == "function_call") {
      piece.tool_call =
          piece.tool_call || value.is_object() || value.at(0).error() == simdjson::SUCCESS;
    } else if (name == "role") {
      piece.role = is_filled(value);
    }
  }
  piece.answer = piece.answer || piece.tool_call;
  return piece;
}

/// Fails the reply if the server gave the generation up.
Piece read_choice(Found choice, Reply& reply) {
  Piece piece = read_delta(choice["delta"].is_object() ? choice["delta"] : choice["message"]);
  if (const auto text = as<std::string_view>(choice["text"])) {
    piece.answer = piece.answer || !text->empty();
    piece.blank = true;
  }
  const std::string_view reason = as<std::string_view>(choice["finish_reason"]).value_or("");
  if (reason.empty()) return piece;
  piece.finished = true;
  static constexpr std::array<std::string_view, 8> given_up{
      "error",    "abort",   "aborted",   "cancelled",
      "canceled", "timeout", "timed_out", "insufficient_system_resource"};
  if (std::ranges::count(given_up, lower(reason)) > 0)
    reply.fail(cause::server_error,
               "generation ended with the reason '" + std::string(reason) + "'");
  return piece;
}

/// Notes the server's counts of tokens in `reply`, and returns those of the output.
std::optional<TokenCount> read_usage(Found document, Reply& reply) {
  // llama.cpp has counted cached tokens among its timings for longer than in its usage.
  if (const auto cached = token_count(document["timings"]["cache_n"])) reply.cached_tokens = cached;
  const Found usage = document["usage"];
  if (!usage.is_object()) return std::nullopt;
  reply.input_tokens = token_count(usage["prompt_tokens"]);
  reply.output_tokens = token_count(usage["completion_tokens"]);
  for (const Found& found :
       {usage["prompt_tokens_details"]["cached_tokens"], usage["prompt_cache_hit_tokens"]}) {
    if (const auto cached = token_count(found)) reply.cached_tokens = cached;
  }
  if (!reply.output_tokens) return std::nullopt;
  TokenCount count{*reply.output_tokens,
                   token_count(usage["completion_tokens_details"]["reasoning_tokens"])
                       .value_or(token_count(usage["reasoning_tokens"]).value_or(0))};
  if (const auto taken = as<double>(document["timings"]["predicted_ms"]); taken >= 0 && taken < 1e9)
    count.generating = Seconds{*taken / 1e3};
  // Some servers count reasoning beside the completion's tokens, not among them.
  if (count.reasoning > count.all ||
      token_count(usage["total_tokens"]) ==
          reply.input_tokens.value_or(0) + count.all + count.reasoning)
    count.all += count.reasoning;
  return count;
}

class WholeText final : public WholeReply {
  void read(std::string_view body, Reply& reply) override {
    const auto document = parse_or_fail(body, reply);
    if (!document) return;
    read_usage(*document, reply);
    read_server_figures(*document, reply);
    bool answered = false;
    if (const auto choices = as<simdjson::dom::array>((*document)["choices"])) {
      for (Element choice : *choices) {
        const Piece piece = read_choice(Found(Element{choice}), reply);
        answered = answered || piece.answer || piece.reasoning || piece.finished;
      }
    }
    if (!answered) reply.fail(cause::bad_reply, "the reply holds no text and no finish reason");
  }
};

class StreamedText final : public ReplyReader {
 public:
  void begin() override {
    stream_.reset();
    opening_.clear();
    clock_.reset();
    count_.reset();
    counted_choices_ = 0;
    has_events_ = done_ = false;
  }

  void feed(std::string_view bytes, Seconds time, Reply& reply) override {
    last_read_ = time;
    stream_.feed(bytes, [&](auto type, auto data) { on_event(type, data, reply); });
    if (!has_events_) opening_ += bytes.substr(0, kept - opening_.size());
  }

  void finish(Reply& reply) override {
    stream_.finish([&](auto type, auto data) {
      if (is_cut_short(type, data)) reply.fail(cause::cut_off, "the stream ended within an event");
      on_event(type, data, reply);
    });
    const bool long_object = opening_.size() == kept && trim(opening_).starts_with('{');
    if (!has_events_ && (long_object || parse_or_fail(opening_, reply))) {
      reply.fail(cause::bad_reply, "the server did not stream its reply; pass --no-stream");
    }
    if (!done_ && !clock_.all_finished())
      reply.fail(cause::cut_off, "the stream ended without a finish reason or [DONE]");
    if (!reply.ttft && clock_.finished() == 0)
      reply.fail(cause::bad_reply, "the stream holds no text and no finish reason");
    if (reply.ok()) clock_.conclude(count_, reply);
  }

  void abandon(Reply& reply) override {
    if (reply.ttft) return reply.gaps.push_back(reply.latency - clock_.last_text());
    reply.ttft = reply.latency;
  }

 private:
  /// Judges an event that the end of the stream has closed, in place of a blank line.
  [[nodiscard]] bool is_cut_short(std::string_view type, std::string_view data) const {
    return !done_ && (type.empty() || type == "message") && !trim(data).empty() &&
           trim(data) != "[DONE]" && parse_reply(data).error() != simdjson::SUCCESS;
  }

  void on_event(std::string_view type, std::string_view data, Reply& reply) {
    has_events_ = true;
    if (!reply.ok() || done_ || trim(data).empty()) return;
    if (type == "error")
      return reply.fail(cause_of_refusal(data, cause::server_error), server_message(data));
    if (!type.empty() && type != "message") return;  // such events are pings
    if (trim(data) == "[DONE]") {
      done_ = true;
      return;
    }
    if (const auto document = parse_or_fail(data, reply)) read_chunk(*document, reply);
  }

  void read_chunk(Found document, Reply& reply) {
    bool in_mid_text = false;
    if (const auto choices = as<simdjson::dom::array>(document["choices"])) {
      for (Element element : *choices) {
        const Found choice(Element{element});
        const std::uint64_t index = as<std::uint64_t>(choice["index"]).value_or(0);
        const Piece piece = read_choice(choice, reply);
        if (index >= limits::reply_choices)
          return reply.fail(cause::bad_reply, "the stream has too many choices");
        clock_.add(index, piece, last_read_, reply);
        in_mid_text = (piece.answer || piece.reasoning) && !piece.finished;
      }
    }
    if (auto count = read_usage(document, reply)) {
      // llama.cpp, which adds its timings, counts each choice by itself when that one finishes.
      const std::int64_t earlier = std::exchange(counted_choices_, clock_.finished());
      if (count_ && earlier > 0 && counted_choices_ > earlier && document["timings"].is_object()) {
        count->all = std::min(count->all + count_->all, limits::reply_tokens - 1);
        reply.output_tokens = count->all;
      }
      count_ = count;
    }
    if (!in_mid_text) read_server_figures(document, reply);
  }

  static constexpr std::size_t kept = 4096;

  EventStream stream_;
  std::string opening_;  ///< It is kept for the message, should the reply be no stream at all.
  TokenClock clock_;
  std::optional<TokenCount> count_;
  std::int64_t counted_choices_ = 0;  ///< This many had finished when `count_` came.
  bool has_events_ = false;
  bool done_ = false;
  Seconds last_read_{};
};

LikelyToken likely_token(Found found) {
  return {std::string(as<std::string_view>(found["token"]).value_or("")),
          as<double>(found["logprob"]).value_or(-HUGE_VAL)};
}

/// Reads chat's form, which llama.cpp uses for completions too, or else the older one.
std::vector<AnswerToken> tokens_in(Found logprobs) {
  std::vector<AnswerToken> tokens;
  for (const Found& entry : items_of(logprobs["content"])) {
    AnswerToken& token = tokens.emplace_back(AnswerToken{likely_token(entry)});
    for (const Found& rival : items_of(entry["top_logprobs"]))
      token.rivals.push_back(likely_token(rival));
  }
  if (!tokens.empty()) return tokens;
  const std::vector<Found> chances = items_of(logprobs["token_logprobs"]);
  const std::vector<Found> rivals = items_of(logprobs["top_logprobs"]);
  for (const Found& text : items_of(logprobs["tokens"])) {
    const std::size_t i = tokens.size();
    if (i >= std::min(chances.size(), rivals.size())) return {};
    AnswerToken& token =
        tokens.emplace_back(AnswerToken{{std::string(as<std::string_view>(text).value_or("")),
                                         as<double>(chances[i]).value_or(-HUGE_VAL)}});
    const auto others = as<simdjson::dom::object>(rivals[i]);
    if (!others) continue;
    for (const auto [name, chance] : *others)
      token.rivals.push_back(
          {std::string(name), as<double>(Found(Element{chance})).value_or(-HUGE_VAL)});
  }
  return tokens;
}

/// The answer is the first choice's reasoning, its text, and its calls of tools without their ids.
Answer read_text_answer(std::string_view body, Reply& reply) {
  const auto document = parse_or_fail(body, reply);
  if (!document) return {};
  const Found choice = (*document)["choices"].at(0);
  if (const Piece piece = read_choice(choice, reply);
      !piece.answer && !piece.reasoning && !piece.finished)
    reply.fail(cause::bad_reply, "the reply holds no text and no finish reason");
  const Found message = choice["message"];
  std::vector<Found> parts{message["reasoning_content"].is_string() ? message["reasoning_content"]
                                                                    : message["reasoning"],
                           message["content"], message["refusal"], choice["text"]};
  for (const Found& part : items_of(message["content"])) parts.push_back(part["text"]);
  for (const Found& call : items_of(message["tool_calls"]))
    parts.insert(parts.end(), {call["function"]["name"], call["function"]["arguments"]});
  Answer answer{
      {}, tokens_in(choice["logprobs"]), as<std::string_view>(choice["finish_reason"]) == "stop"};
  for (const Found& part : parts) {
    const std::string_view text = as<std::string_view>(part).value_or("");
    if (!text.empty()) answer.text.append(answer.text.empty() ? "" : "\n").append(text);
  }
  return answer;
}

ServerApi text_api(const char* name, const char* path, const std::string& prompt_field) {
  return {.name = name,
          .path = path,
          .usual_body = "{" + prompt_field + R"(, "max_tokens": 128, "stream": true})",
          .flags = {"--max-tokens", "--no-stream", "--input-tokens", "--output-tokens",
                    "--shared-prefix", "--prefix-groups", "--turns", "--think-time", "--replay",
                    "--speed"},
          .needs_model = true,
          .generates_text = true,
          .readers = [](const Json& body, const LoadPlan& /*plan*/,
                        std::int64_t /*batch*/) -> MakeReader {
            return std::bind_front(read_text, body.value("stream", Json()) == true);
          },
          .read_answer = read_text_answer,
          .answer_fields = {{"temperature", "0"}, {"stream", "false"}, {"stream_options", ""}},
          .likely_token_fields = {{"logprobs", "5"}}};
}

}  // namespace

std::unique_ptr<ReplyReader> read_text(bool streamed) {
  if (streamed) return std::make_unique<StreamedText>();
  return std::make_unique<WholeText>();
}

ServerApi chat_api() {
  ServerApi api = text_api("chat", "/chat/completions",
                           R"("messages": [{"role": "user", "content": "{prompt}"}])");
  api.flags.insert(api.flags.end(), {"--image-column", "--prompt-images"});
  api.takes_messages = true;
  api.likely_token_fields = {{"logprobs", "true"}, {"top_logprobs", "5"}};
  return api;
}

ServerApi completions_api() {
  return text_api("completions", "/completions", R"("prompt": "{prompt}")");
}

}  // namespace infermeter::load
