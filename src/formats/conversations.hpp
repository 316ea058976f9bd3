#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.hpp"
#include "plan/load_plan.hpp"

namespace infermeter {

/// One message of a conversation, as pieces of JSON from which a request is put together.
struct ChatMessage {
  enum class Role : std::uint8_t { system, user, assistant, tool };
  enum class Form : std::uint8_t {
    text,       ///< The content is a string, without its quotes.
    parts,      ///< The content is a list, without its brackets.
    none,       ///< There is none, as beside a call of a tool.
    unrecorded  ///< The file lacks this reply, so a server must give it.
  };

  Role role = Role::user;
  Form form = Form::text;
  std::string content;
  /// These are all its members but the content. They are empty if there is only the usual role.
  std::string members;
};

/// A turn sends a conversation up to one of the user's messages.
struct ChatTurn {
  std::size_t messages = 1;
  std::optional<std::int64_t> reply_tokens;  ///< The recorded reply is about this long.
};

/// A row of a prompt file that holds more than a prompt.
struct PromptRow {
  std::string place;  ///< This is its place in the file, such as "line 12".
  std::vector<ChatMessage> messages;
  std::vector<ChatTurn> turns;
  Settings fields;    ///< These are its own request fields, as JSON.
  std::string image;  ///< This is a path or a URL.
  std::string truth;  ///< A right reply to its last turn contains this.
};

struct Conversations {
  std::vector<PromptRow> rows;
  std::vector<std::string> notes;
};

/// Returns the text as a JSON string, without its quotes.
[[nodiscard]] std::string escape_prompt(const std::string& prompt);

/// Takes `json` for one of a row's fields. A null is no value.
void set_row_field(PromptRow& row, const std::string& name, std::string json,
                   const std::string& path);

/// Takes `json`, which is text, a number or null, for a row's true answer.
void set_row_truth(PromptRow& row, const std::string& json, const std::string& path);

/// Says whether the first record is of ShareGPT, MT-Bench or a batch file, or has `messages`.
[[nodiscard]] bool holds_conversations(std::string_view json);

/// Keeps only the turns that `source` asks for. `on_progress` is called now and then.
[[nodiscard]] Conversations read_conversations(std::string_view json, const PromptSource& source,
                                               const std::function<void()>& on_progress);

}  // namespace infermeter
