#include "formats/conversations.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/limits.hpp"
#include "formats/archive.hpp"
#include "formats/json_records.hpp"
#include "formats/text_file.hpp"
#include "sys/interrupt.hpp"

namespace infermeter {
namespace {

using JsonValue = simdjson::simdjson_result<simdjson::dom::element>;
using Role = ChatMessage::Role;
using Form = ChatMessage::Form;

/// Beside `messages`, these are part of the request. Anything else is the row's own bookkeeping.
constexpr auto request_fields = std::to_array<std::string_view>({"max_tokens",
                                                                 "max_completion_tokens",
                                                                 "min_tokens",
                                                                 "ignore_eos",
                                                                 "temperature",
                                                                 "top_p",
                                                                 "top_k",
                                                                 "min_p",
                                                                 "frequency_penalty",
                                                                 "presence_penalty",
                                                                 "repetition_penalty",
                                                                 "stop",
                                                                 "seed",
                                                                 "n",
                                                                 "logprobs",
                                                                 "top_logprobs",
                                                                 "logit_bias",
                                                                 "tools",
                                                                 "tool_choice",
                                                                 "parallel_tool_calls",
                                                                 "response_format",
                                                                 "reasoning_effort",
                                                                 "chat_template_kwargs"});
/// A batch file's requests do not choose these, since they were written for another way of sending.
constexpr auto fields_of_the_run = std::to_array<std::string_view>(
    {"messages", "prompt", "input", "model", "stream", "stream_options"});

bool is_among(std::string_view name, const auto& names) {
  return std::ranges::count(names, name) > 0;
}

std::string_view text_in(JsonValue value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? text : "";
}

bool is_absent(JsonValue value) { return value.error() != simdjson::SUCCESS || value.is_null(); }

/// Returns a string or a list as JSON, without its first and last character.
std::string inner_json(JsonValue value) {
  const std::string json = simdjson::minify(value.value_unsafe());
  return json.substr(1, json.size() - 2);
}

enum class RowKind : std::uint8_t { unknown, batch, messages, share_gpt, questions };

/// Returns the kind of a record, and what in it holds the conversation.
std::pair<RowKind, JsonValue> kind_of_record(JsonValue record) {
  if (record["body"].is_object() && record["url"].is_string())
    return {RowKind::batch, record["body"]};
  if (record["messages"].is_array()) return {RowKind::messages, record["messages"]};
  for (const char* name : {"conversations", "conversation"}) {
    if (record[name].is_array()) return {RowKind::share_gpt, record[name]};
  }
  for (const char* name : {"turns", "prompt"}) {
    if (record[name].is_array()) return {RowKind::questions, record[name]};
  }
  return {RowKind::unknown, record};
}

std::optional<Role> role_named(const std::string& name) {
  static const std::map<std::string, Role> roles{
      {"system", Role::system},     {"developer", Role::system},    {"user", Role::user},
      {"human", Role::user},        {"assistant", Role::assistant}, {"gpt", Role::assistant},
      {"chatgpt", Role::assistant}, {"bard", Role::assistant},      {"bing", Role::assistant},
      {"model", Role::assistant},   {"tool", Role::tool},           {"function", Role::tool}};
  const auto found = roles.find(name);
  return found == roles.end() ? std::nullopt : std::optional(found->second);
}

/// Usual tokenizers make a token of about four bytes of English, or of one Chinese character.
std::int64_t tokens_in_about(const ChatMessage& reply) {
  return std::max<std::int64_t>(1, (std::ssize(reply.content) + 2) / 4);
}

class ConversationReader {
 public:
  explicit ConversationReader(const PromptSource& source)
      : source_(source), for_chat_(source.endpoint == "/chat/completions") {}

  void add(JsonValue record, std::size_t line) {
    row_ = {fmt::format("line {}", line)};
    const auto [kind, content] = kind_of_record(record);
    if (kind == RowKind::batch) {
      read_batch_request(text_in(record["url"]), content);
    } else if (kind == RowKind::unknown) {
      add_question(record.is_string() ? record : record["prompt"],
                   "no 'messages', 'conversations', 'turns' or 'prompt'");
    } else {
      read_list(kind, content);
    }
    if (kind == RowKind::messages)
      read_fields(record, [](std::string_view name) { return is_among(name, request_fields); });
    read_fields(kind == RowKind::batch ? content : record,
                [&](std::string_view name) { return is_among(name, source_.row_fields); });
    if (!source_.image_column.empty()) row_.image = strip(text_in(record[source_.image_column]));
    if (!source_.truth_column.empty()) {
      const JsonValue truth = record[source_.truth_column];
      set_row_truth(row_, is_absent(truth) ? "null" : simdjson::minify(truth.value_unsafe()),
                    source_.file);
    }
    find_turns(kind);
    if (row_.turns.empty()) {
      if (empty_rows_++ == 0) first_empty_ = row_.place;
      return;
    }
    if (all_.rows.size() == limits::prompts)
      reject("'{}' holds more than {} prompts", source_.file, limits::prompts);
    all_.rows.push_back(std::move(row_));
  }

  Conversations finish() {
    if (all_.rows.empty()) reject("'{}' holds no conversation with a question", source_.file);
    if (empty_rows_ > 0) {
      all_.notes.push_back(fmt::format("'{}': skipped {} empty conversation{}, from {}",
                                       source_.file, format_count(empty_rows_),
                                       empty_rows_ > 1 ? "s" : "", first_empty_));
    }
    return std::move(all_);
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    reject("'{}', {}: {}", source_.file, row_.place, problem);
  }

  void read_fields(JsonValue holder, const std::function<bool(std::string_view)>& counts) {
    simdjson::dom::object members;
    if (holder.get(members) != simdjson::SUCCESS) return;
    for (const auto [name, value] : members) {
      if (counts(name))
        set_row_field(row_, std::string(name), simdjson::minify(value), source_.file);
    }
  }

  void read_batch_request(std::string_view url, JsonValue body) {
    const bool is_chat = url.ends_with("/chat/completions");
    if (!url.ends_with(source_.endpoint) || is_chat != for_chat_) {
      refuse(fmt::format("the request is for {}, but --api sends to /v1{}", url.substr(0, 100),
                         source_.endpoint));
    }
    read_fields(body, [](std::string_view name) { return !is_among(name, fields_of_the_run); });
    if (is_chat) return read_list(RowKind::messages, body["messages"]);
    const JsonValue text = is_absent(body["input"]) ? body["prompt"] : body["input"];
    add_question(text.is_array() && is_absent(text.at(1)) ? text.at(0) : text,
                 "the body needs one text as its 'prompt' or 'input'; --batch sends several");
  }

  void add_question(JsonValue text, const char* problem) {
    if (!text.is_string()) refuse(problem);
    if (!strip(text_in(text)).empty())
      row_.messages.push_back({Role::user, Form::text, inner_json(text)});
  }

  void read_list(RowKind kind, JsonValue list) {
    simdjson::dom::array items;
    if (list.get(items) != simdjson::SUCCESS) refuse("the body has no list of 'messages'");
    for (simdjson::dom::element item : items) {
      if (kind == RowKind::questions && !item.is_object()) {
        add_question(simdjson::dom::element{item}, "a turn is not text");
      } else {
        add_message(simdjson::dom::element{item}, kind == RowKind::messages);
      }
    }
  }

  /// A message that is `as_given` keeps all its members. Others get the usual name of their role.
  void add_message(JsonValue message, bool as_given) {
    const std::string name(
        text_in(message["from"].is_string() ? message["from"] : message["role"]));
    const std::optional<Role> role = role_named(lower(name));
    const std::size_t number = row_.messages.size() + 1;
    if (name.empty()) refuse(fmt::format("message {} has no 'role' or 'from'", number));
    if (!role)
      refuse(fmt::format("message {} has the unknown role '{}'", number, name.substr(0, 40)));
    ChatMessage own{*role, Form::none};
    const JsonValue content = is_absent(message["content"]) ? message["value"] : message["content"];
    if (content.is_string() || (content.is_array() && for_chat_)) {
      own.form = content.is_string() ? Form::text : Form::parts;
      own.content = inner_json(content);
    } else if (!is_absent(content) || role != Role::assistant) {
      refuse(fmt::format("message {} has no text as its 'content' or 'value'{}", number,
                         content.is_array() ? "; a list of parts needs --api chat" : ""));
    }
    if (!as_given && own.form == Form::text && strip(text_in(content)).empty()) return;
    if (as_given && message["role"].is_string()) {
      const simdjson::dom::object members = message.get_object().value_unsafe();
      for (const auto [key, value] : members) {
        if (key == "content") continue;
        own.members += fmt::format("{}{}:{}", own.members.empty() ? "" : ",", to_text(key),
                                   simdjson::minify(value));
      }
    }
    row_.messages.push_back(std::move(own));
  }

  /// Puts a reply that is yet to be recorded between each two questions.
  void leave_room_for_replies() {
    std::vector<ChatMessage> spaced;
    for (ChatMessage& message : row_.messages) {
      if (message.role == Role::user && !spaced.empty() && spaced.back().role == Role::user)
        spaced.push_back({Role::assistant, Form::unrecorded});
      spaced.push_back(std::move(message));
    }
    row_.messages = std::move(spaced);
  }

  void find_turns(RowKind kind) {
    std::vector<ChatMessage>& messages = row_.messages;
    const bool is_request = kind == RowKind::messages || kind == RowKind::batch;
    if (!is_request) {
      // Most chat templates refuse a reply that answers nothing.
      const auto question = std::ranges::find(messages, Role::user, &ChatMessage::role);
      const auto is_reply = [](const ChatMessage& one) { return one.role == Role::assistant; };
      messages.erase(std::remove_if(messages.begin(), question, is_reply), question);
    }
    const bool has_replies = std::ranges::count(messages, Role::assistant, &ChatMessage::role) > 0;
    if (!has_replies && (source_.turns || !is_request)) leave_room_for_replies();
    for (std::size_t i = 0; i < messages.size(); ++i) {
      const ChatMessage* next = i + 1 < messages.size() ? &messages[i + 1] : nullptr;
      const bool asks = messages[i].role == Role::user || messages[i].role == Role::tool;
      if (!asks || (next != nullptr && next->role != Role::assistant)) continue;
      row_.turns.push_back({i + 1});
      if (kind == RowKind::share_gpt && next != nullptr && next->form == Form::text)
        row_.turns.back().reply_tokens = tokens_in_about(*next);
    }
    if (row_.turns.empty()) return;
    if (is_request && !source_.turns) {
      row_.turns = {row_.turns.back()};
      // A request may end with more instructions, but a reply at its end is the answer to it.
      if (messages.back().role != Role::assistant) row_.turns[0].messages = messages.size();
    }
    row_.turns.resize(
        std::min(row_.turns.size(), static_cast<std::size_t>(source_.turns.value_or(1))));
    row_.turns.shrink_to_fit();
    messages.resize(row_.turns.back().messages);
    messages.shrink_to_fit();
  }

  const PromptSource& source_;
  bool for_chat_;
  PromptRow row_;
  Conversations all_;
  std::int64_t empty_rows_ = 0;
  std::string first_empty_;
};

}  // namespace

std::string escape_prompt(const std::string& prompt) {
  const std::string quoted = to_text(prompt);
  return quoted.substr(1, quoted.size() - 2);
}

void set_row_field(PromptRow& row, const std::string& name, std::string json,
                   const std::string& path) {
  if (json == "null") return;
  if (name == "max_tokens" || name == "max_completion_tokens") {
    // A table with gaps makes fractions of its counts, as in 64.0.
    const double count = to_number(unquote(json)).value_or(0);
    if (count < 1 || count > limits::request_tokens || count != std::floor(count)) {
      reject("'{}', {}: {} is {}, and not a whole number from 1 to {}", path, row.place, name,
             json.substr(0, 40), format_count(limits::request_tokens));
    }
    json = fmt::format("{:.0f}", count);
  }
  row.fields[escape_prompt(name)] = std::move(json);
}

void set_row_truth(PromptRow& row, const std::string& json, const std::string& path) {
  const Json truth = parse_trusted_json(json);
  if (truth.is_structured())
    reject("'{}', {}: the true answer is not text or a number", path, row.place);
  if (!truth.is_null())
    row.truth = truth.is_string() ? strip(truth.get_ref<const std::string&>()) : json;
  // A table with gaps makes fractions of its whole numbers.
  if (truth.is_number() && row.truth.ends_with(".0")) row.truth.resize(row.truth.size() - 2);
}

bool holds_conversations(std::string_view json) {
  bool found = false;
  try {
    for_each_json_record(json, "", [&](simdjson::dom::element first, std::size_t /*line*/) {
      const JsonValue record(simdjson::dom::element{first});
      // A row with a prompt has always been sent as that prompt, whatever else it holds.
      found = !record["prompt"].is_string() && kind_of_record(record).first != RowKind::unknown;
      return false;
    });
  } catch (const Error&) {
    return false;  // The reader of plain prompts says what is wrong.
  }
  return found;
}

Conversations read_conversations(std::string_view json, const PromptSource& source,
                                 const std::function<void()>& on_progress) {
  constexpr std::size_t records_between_calls = 1000;
  ConversationReader reader(source);
  std::size_t records = 0;
  for_each_json_record(json, source.file, [&](simdjson::dom::element record, std::size_t line) {
    if (records++ % records_between_calls == 0) {
      throw_if_interrupted();
      on_progress();
    }
    reader.add(simdjson::dom::element{record}, line);
    return true;
  });
  return reader.finish();
}

}  // namespace infermeter
