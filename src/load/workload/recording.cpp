#include "load/workload/recording.hpp"

#include <algorithm>

#include "load/apis/reply_json.hpp"

namespace infermeter::load {
namespace {

/// A server is not asked for more replies at once than this, whatever the cases will ask of it.
constexpr std::int64_t most_recorded_at_once = 16;

std::size_t first_gap_in(const PromptRow& row) {
  const auto gap =
      std::ranges::find(row.messages, ChatMessage::Form::unrecorded, &ChatMessage::form);
  return static_cast<std::size_t>(gap - row.messages.begin());
}

void fill_first_gap(PromptRow& row, const std::string& reply) {
  if (lacks_a_reply(row))
    row.messages[first_gap_in(row)] = {ChatMessage::Role::assistant, ChatMessage::Form::text,
                                       escape_prompt(reply)};
}

std::optional<std::string> text_of_reply(Reply& reply) {
  const auto document = reply.ok() ? parse_or_fail(reply.body, reply) : std::nullopt;
  if (!document) return std::nullopt;
  const Found choice = (*document)["choices"].at(0);
  if (!choice.is_object()) return std::nullopt;
  // A reply that is all reasoning has no content, and a client would send none back.
  return std::string(as<std::string_view>(choice["message"]["content"])
                         .value_or(as<std::string_view>(choice["text"]).value_or("")));
}

}  // namespace

void add_history(std::span<const ChatMessage> messages, const ServerApi& api, std::string& text,
                 RequestContent& content) {
  if (api.takes_messages) {
    content.messages = messages;
    return;
  }
  for (const ChatMessage& message : messages)
    text.append(&message == messages.data() ? "" : "\\n\\n").append(message.content);
}

Json record_replies(std::span<PromptRow> rows, const Endpoint& endpoint, Client& client,
                    const LoadPlan& plan, const HistoryWriter& write) {
  const Settings whole{{"stream", "false"}, {"stream_options", ""}};
  std::vector<std::vector<std::string>> replies(rows.size());
  std::vector<std::size_t> waiting;
  Block block;
  block.route = &endpoint.route();
  block.opened_early = 0;
  block.connections = std::min(
      most_recorded_at_once, std::ranges::max(plan.cases, {}, &LoadCase::concurrency).concurrency);
  block.make_reader = [] { return read_raw(true); };
  block.write_request = [&](std::int64_t position, std::int64_t /*turn*/, std::string& text) {
    const std::size_t row = waiting[static_cast<std::size_t>(position)];
    RequestContent content{.texts = {""}, .forced_fields = &whole};
    write(row, first_gap_in(rows[row]), content);
    endpoint.write_request(content, text);
  };
  for (;;) {
    waiting.clear();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (lacks_a_reply(rows[i])) waiting.push_back(i);
    }
    if (waiting.empty()) return replies;
    block.count = std::ssize(waiting);
    std::string failure;
    client.run(block, [&](RequestOutcome& outcome) {
      const std::size_t row = waiting[static_cast<std::size_t>(outcome.position)];
      Reply& reply = outcome.reply;
      if (const auto text = text_of_reply(reply)) {
        fill_first_gap(rows[row], replies[row].emplace_back(*text));
      } else if (failure.empty()) {
        reply.fail(cause::bad_reply, "the reply holds no text");
        failure = fmt::format("'{}', {}: no reply could be recorded ({}: {})", plan.prompts.file,
                              rows[row].place, reply.cause, reply.message.substr(0, 300));
      }
      return failure.empty();
    });
    if (!failure.empty()) throw Error(Cause::runtime, failure);
  }
}

void fill_in_replies(std::span<PromptRow> rows, const Json& replies) {
  for (std::size_t i = 0; i < std::min(rows.size(), replies.size()); ++i) {
    for (const Json& reply : replies.at(i)) fill_first_gap(rows[i], reply);
  }
}

bool lacks_a_reply(const PromptRow& row) { return first_gap_in(row) < row.messages.size(); }

}  // namespace infermeter::load
