#include "load/apis/body_template.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter::load {
namespace {

/// This stands for the prompt while the body is built. JSON leaves private-use characters alone.
constexpr std::string_view prompt_mark = "\uE000prompt\uE000";

Json field_value(std::string_view typed) {
  const std::string text = replace_all(typed, "{prompt}", prompt_mark);
  return is_valid_json(text) ? parse_json(text, "a field's value")
                             : Json(std::string(unquote(text)));
}

/// Finds the object or array that holds the last part of a dotted path. `create` makes it if
/// needed.
Json* holder_of(Json& body, const std::vector<std::string>& path, bool create) {
  Json* node = &body;
  for (std::size_t i = 0;; ++i) {
    const auto index = to_integer(path[i]);
    if (create && node->is_null()) *node = Json::object();
    const bool fits =
        node->is_object() || (node->is_array() && index >= 0 && index < std::ssize(*node));
    if (!fits || path[i].empty()) return nullptr;
    if (!create && node->is_object() && !node->contains(path[i])) return nullptr;
    if (i + 1 == path.size()) return node;
    node = node->is_array() ? &(*node)[static_cast<std::size_t>(*index)] : &(*node)[path[i]];
  }
}

void set_field(Json& body, const std::string& key, Json value) {
  const std::vector<std::string> path = split(key, '.');
  Json* holder = path.size() <= limits::json_depth ? holder_of(body, path, true) : nullptr;
  if (holder == nullptr)
    reject_at({.value = key}, "the request has no place for a field '{}'", key);
  (holder->is_array() ? (*holder)[std::stoul(path.back())] : (*holder)[path.back()]) =
      std::move(value);
}

void unset_field(Json& body, const std::string& key) {
  const std::vector<std::string> path = split(key, '.');
  Json* holder = holder_of(body, path, false);
  if (holder == nullptr) {
    std::vector<std::string> names;
    for (const auto& item : body.items()) names.push_back(item.key());
    reject_at({"--unset"}, "--unset: the request has no field '{}'; {}", key, suggest(key, names));
  }
  if (holder->is_array()) return holder->erase(std::stoul(path.back()));
  holder->erase(path.back());
}

/// Returns the API's usual body, or else that of `--body`, with the user's changes.
Json edited_body(const ServerApi& api, const std::optional<std::string>& file_body,
                 const Settings& fields, const std::vector<std::string>& unset) {
  const bool usual = api.takes_prompts();
  Json body = usual
                  ? field_value(api.usual_body)
                  : parse_json(file_body.value_or("{}"), "--body, whose fields are to be changed,");
  for (const auto& [key, value] : fields) set_field(body, key, field_value(value));
  if (usual && body.value("stream", Json()) == true && !body.contains("stream_options"))
    body["stream_options"] = {{"include_usage", true}};
  for (const std::string& key : unset) {
    if (key != "model" || body.contains(key)) unset_field(body, key);
  }
  if (usual && !body.contains("stream")) body.erase("stream_options");
  return body;
}

std::pair<std::string, std::string> split_at(const std::string& text, std::string_view mark) {
  const auto at = text.find(mark);
  return {text.substr(0, at), text.substr(at + mark.size())};
}

bool holds_prompt(const Json& value) { return contains(to_text(value), prompt_mark); }

/// OpenAI has two names for the longest reply, and refuses a request with both.
bool names_length(std::string_view name) {
  return name == "max_tokens" || name == "max_completion_tokens";
}

}  // namespace

BodyTemplate::BodyTemplate(const ServerApi& api, const std::optional<std::string>& file_body,
                           const Settings& fields, const std::vector<std::string>& unset)
    : unset_(unset) {
  if (!api.takes_prompts() && fields.empty() && unset.empty()) {
    before_prompt_ = file_body.value_or("");
    return;
  }
  json_ = std::make_shared<Json>(edited_body(api, file_body, fields, unset));
  before_prompt_ = to_text(json());
  const auto mark = before_prompt_.find(prompt_mark);
  if (!api.takes_prompts()) {
    if (mark != std::string::npos)
      reject("--api {} has no prompts to put in place of {{prompt}}", api.name);
    return;
  }
  if (mark == std::string::npos || mark != before_prompt_.rfind(prompt_mark)) {
    reject(
        "the request needs exactly one place for the prompt; in a field that replaces the usual "
        "one, write {{prompt}}");
  }
  std::tie(before_prompt_, after_prompt_) = split_at(before_prompt_, prompt_mark);
  take_apart(fields);
}

void BodyTemplate::take_apart(const Settings& fields) {
  for (const auto& [name, value] : json().items()) {
    if (!holds_prompt(value)) {
      const auto is_in_it = [&, &own = name](const auto& field) {
        return split(field.first, '.')[0] == own;
      };
      members_.push_back(
          {escape_prompt(name), to_text(value), std::ranges::none_of(fields, is_in_it)});
      continue;
    }
    const Json& item =
        value.is_array() ? *std::find_if(value.begin(), value.end(), holds_prompt) : value;
    std::tie(list_start_, list_end_) = split_at(to_text(value), to_text(item));
    list_start_ = fmt::format("{{{}:{}", to_text(name), list_start_);
    std::tie(item_.before, item_.after) = split_at(to_text(item), prompt_mark);
    if (const Json text = item.is_object() ? item.value("content", Json()) : Json();
        text.is_string() && holds_prompt(text))
      std::tie(message_text_.before, message_text_.after) =
          split_at(escape_prompt(text), prompt_mark);
  }
}

std::vector<std::string> BodyTemplate::optional_fields() const {
  std::vector<std::string> names;
  for (const Member& member : members_) {
    if (member.name != "model") names.push_back(member.name);
  }
  return names;
}

bool BodyTemplate::sets_length() const {
  return std::ranges::any_of(
      members_, [](const Member& one) { return names_length(one.name) && !one.is_usual; });
}

void BodyTemplate::append(const RequestContent& content, std::string& body) const {
  const bool is_plain = content.texts.size() <= 1 && content.messages.empty() &&
                        content.image.empty() && content.row_fields == nullptr &&
                        !content.output_tokens && content.forced_fields == nullptr;
  if (is_plain) {
    body += before_prompt_;
    if (!content.texts.empty()) body.append(content.texts[0]).append(after_prompt_);
    return;
  }
  body += list_start_;
  append_items(content, body);
  body += list_end_;
  append_fields(content, body);
  body += '}';
}

// The text comes before the image, so that a tag keeps the image out of a prefix cache too.
void BodyTemplate::append_message(const ChatMessage& message, std::string_view front,
                                  std::string_view image, std::string& body) const {
  using Form = ChatMessage::Form;
  static constexpr std::array roles{"system", "user", "assistant", "tool"};
  body += '{';
  if (message.members.empty())
    body.append(R"("role":")").append(roles.at(static_cast<std::size_t>(message.role))) += '"';
  body += message.members;
  if (message.form == Form::none) {
    body += R"(,"content":null})";
    return;
  }
  if (message.form != Form::parts && image.empty()) {
    body.append(R"(,"content":")").append(front).append(message.content).append("\"}");
    return;
  }
  body += R"(,"content":[)";
  const std::string_view text =
      message.form == Form::parts ? "" : std::string_view(message.content);
  if (!front.empty() || !text.empty())
    body.append(R"({"type":"text","text":")").append(front).append(text).append("\"},");
  if (message.form == Form::parts && !message.content.empty()) body.append(message.content) += ',';
  if (!image.empty())
    body.append(R"({"type":"image_url","image_url":{"url":")").append(image).append("\"}},");
  if (body.back() == ',') body.pop_back();
  body += "]}";
}

void BodyTemplate::append_items(const RequestContent& content, std::string& body) const {
  std::string_view image = content.image;
  if (content.messages.empty() && !image.empty())
    return append_message(
        {.content = message_text_.before + content.texts[0] + message_text_.after}, "", image,
        body);
  for (const ChatMessage& message : content.messages) {
    const bool is_first = &message == content.messages.data();
    if (!is_first) body += ',';
    append_message(message, is_first ? std::string_view(content.texts[0]) : "",
                   message.role == ChatMessage::Role::user ? std::exchange(image, {}) : "", body);
  }
  for (std::size_t i = 0; content.messages.empty() && i < content.texts.size(); ++i)
    body.append(i > 0 ? "," : "").append(item_.before).append(content.texts[i]).append(item_.after);
}

// Of several values for one field, the first that is offered counts.
void BodyTemplate::append_fields(const RequestContent& content, std::string& body) const {
  thread_local std::vector<std::string_view> taken;
  taken.clear();
  const auto is_unset = [&](std::string_view name) { return std::ranges::count(unset_, name) > 0; };
  const auto offer = [&](std::string_view name, std::string_view value) {
    const std::string_view field = names_length(name) ? "max_tokens" : name;
    if (is_unset(name) || std::ranges::count(taken, field) > 0) return;
    taken.push_back(field);
    if (!value.empty()) body.append(",\"").append(name).append("\":").append(value);
  };
  const auto offer_all = [&](const Settings* fields) {
    if (fields == nullptr) return;
    for (const auto& [name, value] : *fields) offer(name, value);
  };
  offer_all(content.forced_fields);
  for (const Member& member : members_) {
    if (!member.is_usual) offer(member.name, member.value);
  }
  if (content.output_tokens) {
    offer(is_unset("max_tokens") ? "max_completion_tokens" : "max_tokens",
          fmt::format_int(*content.output_tokens).c_str());
  }
  if (content.ignore_eos) offer("ignore_eos", "true");
  offer_all(content.row_fields);
  for (const Member& member : members_) offer(member.name, member.value);
}

}  // namespace infermeter::load
