#pragma once

#include <span>

#include "formats/conversations.hpp"
#include "load/endpoint.hpp"

namespace infermeter::load {

/// Makes `messages` the rest of a request, after `text`: as they are for chat, and otherwise as one
/// text with a blank line between each two.
void add_history(std::span<const ChatMessage> messages, const ServerApi& api, std::string& text,
                 RequestContent& content);

/// Fills in the request that holds a row's first `messages`.
using HistoryWriter =
    std::function<void(std::size_t row, std::size_t messages, RequestContent& content)>;

/// Has `endpoint` give each reply that `rows` lack, turn by turn, and fills it in. Returns the
/// replies of each row. Throws if the server fails to give one.
[[nodiscard]] Json record_replies(std::span<PromptRow> rows, const Endpoint& endpoint,
                                  Client& client, const LoadPlan& plan, const HistoryWriter& write);

/// Fills in the replies that `record_replies` has returned.
void fill_in_replies(std::span<PromptRow> rows, const Json& replies);

[[nodiscard]] bool lacks_a_reply(const PromptRow& row);

}  // namespace infermeter::load
