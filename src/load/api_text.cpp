// Replies of /v1/chat/completions and /v1/completions.
#include "core/limits.hpp"
#include "core/text.hpp"
#include "load/event_stream.hpp"
#include "load/reply_json.hpp"
#include "load/server_message.hpp"

namespace infermeter::load {
namespace {

/// A role alone is no token; reasoning and tool calls are.
bool holds_tokens(Found choice) {
  const auto filled = [](Found text) { return !as<std::string_view>(text).value_or("").empty(); };
  for (const char* holder : {"delta", "message"}) {
    const Found part = choice[holder];
    if (part.error() != simdjson::SUCCESS) continue;
    for (const char* field : {"content", "reasoning_content", "reasoning", "refusal"}) {
      if (filled(part[field])) return true;
    }
    if (part["tool_calls"].at(0).error() == simdjson::SUCCESS) return true;
  }
  return filled(choice["text"]);
}

struct Choices {
  bool tokens = false;
  bool finished = false;
};

Choices read_document(Found document, Reply& reply) {
  if (const Found usage = document["usage"]; usage.is_object()) {
    const auto count = [&](const char* name) {
      const auto value = as<std::int64_t>(usage[name]);
      return value >= 0 && value < limits::reply_tokens ? value : std::nullopt;
    };
    reply.input_tokens = count("prompt_tokens");
    reply.output_tokens = count("completion_tokens");
  }
  Choices found;
  if (const auto choices = as<simdjson::dom::array>(document["choices"])) {
    for (Element element : *choices) {
      const Found choice(Element{element});
      found.tokens = found.tokens || holds_tokens(choice);
      const auto reason = as<std::string_view>(choice["finish_reason"]);
      if (reason == "error" || reason == "abort")
        reply.fail(cause::server_error,
                   "generation ended with the reason '" + std::string(*reason) + "'");
      found.finished = found.finished || !reason.value_or("").empty();
    }
  }
  if (!found.tokens || found.finished) read_server_figures(document, reply);
  return found;
}

class WholeText final : public ReplyReader {
 public:
  void begin() override { body_.clear(); }
  void feed(std::string_view bytes, Seconds /*time*/, Reply& /*reply*/) override { body_ += bytes; }
  void finish(Reply& reply) override {
    const auto document = parse_or_fail(body_, reply);
    if (document && !read_document(*document, reply).tokens)
      reply.fail(cause::bad_reply, "the reply holds no text");
  }

 private:
  std::string body_;
};

class StreamedText final : public ReplyReader {
 public:
  void begin() override {
    stream_.reset();
    opening_.clear();
    has_events_ = ended_ = done_ = false;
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
    if (!ended_) reply.fail(cause::cut_off, "the stream ended without a finish reason or [DONE]");
    if (!reply.ttft) reply.fail(cause::bad_reply, "the stream holds no tokens");
    if (reply.ok())
      reply.latency = last_token_;  // what follows it, such as the usage, is bookkeeping
  }

 private:
  /// For an event that the end of the stream has closed, in place of a blank line.
  [[nodiscard]] bool is_cut_short(std::string_view type, std::string_view data) const {
    return !done_ && (type.empty() || type == "message") && !trim(data).empty() &&
           trim(data) != "[DONE]" && parse_reply(data).error() != simdjson::SUCCESS;
  }

  void on_event(std::string_view type, std::string_view data, Reply& reply) {
    has_events_ = true;
    if (!reply.ok() || done_ || trim(data).empty()) return;
    if (type == "error") return reply.fail(cause::server_error, server_message(data));
    if (!type.empty() && type != "message") return;  // pings
    if (trim(data) == "[DONE]") {
      ended_ = done_ = true;
      return;
    }
    const auto document = parse_or_fail(data, reply);
    if (!document) return;
    const Choices choices = read_document(*document, reply);
    ended_ = ended_ || choices.finished;
    if (!choices.tokens) return;
    if (reply.ttft) reply.gaps.push_back(last_read_ - last_token_);
    if (!reply.ttft) reply.ttft = last_read_;
    last_token_ = last_read_;
  }

  static constexpr std::size_t kept = 4096;

  EventStream stream_;
  std::string opening_;  ///< For the message, should it not be a stream at all.
  bool has_events_ = false;
  bool ended_ = false;
  bool done_ = false;
  Seconds last_read_{};
  Seconds last_token_{};
};

}  // namespace

std::unique_ptr<ReplyReader> read_text(bool streamed) {
  if (streamed) return std::make_unique<StreamedText>();
  return std::make_unique<WholeText>();
}

}  // namespace infermeter::load
