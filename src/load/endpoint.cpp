#include "load/endpoint.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/archive.hpp"
#include "sys/variables.hpp"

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

/// Returns the path up to and including "/v1", however much of an API's path the user typed.
std::string api_root(std::string path) {
  while (path.ends_with('/')) path.pop_back();
  std::size_t typed = 0;
  for (const ServerApi& api : server_apis()) {
    if (path.ends_with(api.path)) typed = std::max(typed, api.path.size());
  }
  if (typed > 0) return path.substr(0, path.size() - typed);
  return contains(path + "/", "/v1/") ? path : path + "/v1";
}

/// A plain word such as "size" or "n" counts only in quotes or at the end of a list's label, as in
/// "Unrecognized request argument supplied: seed".
bool names_field(std::string_view message, const std::string& field) {
  const auto in_word = [&](std::size_t at) {
    return at < message.size() &&
           (std::isalnum(static_cast<unsigned char>(message[at])) != 0 || message[at] == '_');
  };
  for (auto at = message.find(field); at != std::string_view::npos;
       at = message.find(field, at + 1)) {
    if (in_word(at - 1) || in_word(at + field.size())) continue;
    const std::string_view before = message.substr(0, at);
    if (contains(field, "_") || before.ends_with('\'') || before.ends_with('"') ||
        before.ends_with('`') || before.ends_with(": ") || before.ends_with(", "))
      return true;
  }
  return false;
}

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text,
                             [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; });
}

/// Returns the key, and sets `source` to the variable that held it.
std::string key_from_environment(const std::string& named, std::string& source) {
  for (const std::string& name :
       named.empty() ? std::vector<std::string>{"INFERMETER_API_KEY", "OPENAI_API_KEY"}
                     : std::vector{named}) {
    std::string key(trim(variable(name.c_str())));
    if (has_control_character(key))
      reject("the key in the environment holds a line break or another control character");
    if (key.empty()) continue;
    source = name;
    return key;
  }
  // The name is not shown, in case the key itself was typed there.
  if (!named.empty())
    reject_at({"--api-key-env"},
              "--api-key-env takes the name of an environment variable, and that one is not set");
  return {};
}

std::string basic_authorization(const Url& url, Secrets& secrets) {
  secrets.add(url.basic_token());
  secrets.add(url.credentials.substr(url.credentials.find(':') + 1));
  return "Basic " + url.basic_token();
}

/// Returns the headers of every request on `route`, but for its length, and sets `key_variable` to
/// the variable whose key they hold. Credentials that are not in the command line join `secrets`.
std::string headers_for(const LoadPlan& plan, const Route& route, Secrets& secrets,
                        std::string& key_variable) {
  std::vector<std::pair<std::string, std::string>> headers{{"Host", route.url.authority()},
                                                           {"User-Agent", "infermeter"},
                                                           {"Content-Type", "application/json"},
                                                           {"Accept-Encoding", "identity"}};
  if (!route.url.credentials.empty()) {
    headers.emplace_back("Authorization", basic_authorization(route.url, secrets));
  } else if (const std::string key = key_from_environment(plan.key_variable, key_variable);
             !key.empty()) {
    // Local servers take placeholders such as "EMPTY", and masking so short a word would garble the
    // result.
    if (key.size() >= 6) secrets.add(key);
    headers.emplace_back("Authorization", "Bearer " + key);
  }
  if (route.proxy && !route.proxy->credentials.empty()) {
    const std::string value = basic_authorization(*route.proxy, secrets);
    // With TLS it goes with CONNECT instead.
    if (!route.url.tls) headers.emplace_back("Proxy-Authorization", value);
  }
  std::string lines;
  for (const std::string& header : plan.headers) {
    const auto colon = header.find(':');
    const std::string name(trim(std::string_view(header).substr(0, colon)));
    const auto in_name = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    };
    if (colon == std::string::npos || name.empty() || !std::ranges::all_of(name, in_name) ||
        has_control_character(header)) {
      reject_at({"--header"}, "--header takes 'Name: value' on one line");
    }
    if (lower(name) == "content-length" || lower(name) == "transfer-encoding")
      reject_at({"--header"}, "--header cannot set {}", name);
    if (lower(name) == "authorization") key_variable.clear();
    std::erase_if(headers, [&](const auto& usual) { return lower(usual.first) == lower(name); });
    // As in curl, an empty value takes a usual header away.
    if (const auto value = trim(std::string_view(header).substr(colon + 1)); !value.empty())
      lines += fmt::format("{}: {}\r\n", name, value);
  }
  std::string usual;
  for (const auto& [name, value] : headers) usual += fmt::format("{}: {}\r\n", name, value);
  return usual + lines;
}

}  // namespace

std::string escape_prompt(const std::string& prompt) {
  const std::string quoted = to_text(prompt);
  return quoted.substr(1, quoted.size() - 2);
}

Endpoint::Endpoint(const LoadPlan& plan, const ContenderPlan& contender,
                   std::optional<std::string> body, Secrets& secrets)
    : plan_(plan),
      api_(find_api(plan.api)),
      fields_(contender.settings),
      file_body_(std::move(body)),
      route_{parse_url(contender.target), {}} {
  route_.proxy = proxy_for(route_.url);
  headers_ = headers_for(plan, route_, secrets, exposed_key_);
  const bool leaves_machine = !route_.url.is_local() || (route_.proxy && !route_.proxy->is_local());
  if (route_.url.tls || !leaves_machine) exposed_key_.clear();
  base_path_ = api_root(route_.url.path);
  path_ = api_.path.empty() ? route_.url.path : base_path_ + api_.path;
  if (path_.empty()) path_ = "/";
  fields_.insert(plan.fields.begin(), plan.fields.end());
  needs_model_ = api_.needs_model && !fields_.contains("model") &&
                 std::ranges::count(plan.unset, "model") == 0;
  build_body();
}

std::string Endpoint::head(const std::string& method, const std::string& path) const {
  const bool relayed = route_.proxy && !route_.url.tls;
  return fmt::format("{} {}{}{} HTTP/1.1\r\n{}", method, relayed ? route_.url.origin() : "", path,
                     route_.url.query, headers_);
}

void Endpoint::build_body() {
  const bool as_given = !api_.takes_prompts() && fields_.empty() && plan_.unset.empty();
  const Json body = as_given ? Json() : edited_body(api_, file_body_, fields_, plan_.unset);
  head_ = head(as_given && !file_body_ ? "GET" : "POST", path_);
  before_prompt_ = as_given ? file_body_.value_or("") : to_text(body);
  make_reader_ = api_.readers(body, plan_);
  const auto mark = before_prompt_.find(prompt_mark);
  if (!api_.takes_prompts()) {
    if (!as_given && mark != std::string::npos)
      reject("--api {} has no prompts to put in place of {{prompt}}", api_.name);
    return;
  }
  if (mark == std::string::npos || mark != before_prompt_.rfind(prompt_mark)) {
    reject(
        "the request needs exactly one place for the prompt; in a field that replaces the usual "
        "one, write {{prompt}}");
  }
  after_prompt_ = before_prompt_.substr(mark + prompt_mark.size());
  before_prompt_.resize(mark);
  optional_fields_.clear();
  for (const auto& [name, value] : body.items()) {
    if (name != "model" && !contains(to_text(value), prompt_mark)) optional_fields_.push_back(name);
  }
}

std::vector<std::string> Endpoint::discover_model(Client& client) {
  std::string body;
  Reply reply;
  Block block;
  block.route = &route_;
  block.opened_early = 0;
  block.cutoff = plan_.preparation_limit();
  block.write_request = [&](std::int64_t, std::string& text) {
    text = head("GET", base_path_ + "/models") + "\r\n";
  };
  block.make_reader = [&] { return read_raw(&body); };
  client.run(block, [&](const RequestOutcome& outcome) {
    reply = outcome.reply;
    return true;
  });
  if (reply.cause == cause::connect || reply.cause == cause::tls)
    fail(Cause::runtime, "{}", reply.message);
  if (reply.unfinished)
    fail(Cause::runtime, "{}/models did not answer within --max-time", base_path_);

  std::vector<std::string> names;
  const Json list =
      reply.ok() && is_valid_json(body) ? parse_json(body, "the list of models") : Json();
  for (const Json& model : list.is_object() ? list.value("data", Json()) : Json()) {
    if (model.is_object() && model.value("id", Json()).is_string()) names.push_back(model["id"]);
  }
  if (names.empty()) {
    fail(Cause::runtime, "{}/models lists no model{}; name one with --model", base_path_,
         reply.ok() ? "" : fmt::format(" ({}: {})", reply.cause, reply.message));
  }
  use_model(names[0]);
  return names;
}

void Endpoint::use_model(const std::string& name) {
  discovered_model_ = name;
  fields_["model"] = to_text(name);
  build_body();
}

void Endpoint::write_request(std::string_view prefix, std::string_view prompt,
                             std::string& text) const {
  text = head_;
  const std::size_t length =
      before_prompt_.size() +
      (after_prompt_ ? prefix.size() + prompt.size() + after_prompt_->size() : 0);
  if (head_.starts_with("POST"))
    text.append("Content-Length: ").append(fmt::format_int(length).c_str()).append("\r\n");
  text.append("\r\n").append(before_prompt_);
  if (after_prompt_) text.append(prefix).append(prompt).append(*after_prompt_);
}

std::string Endpoint::advice_on(const Reply& reply) const {
  if (reply.cause != "http-400" && reply.cause != "http-422") return {};
  std::vector<std::string> named;
  std::vector<std::string> also_unofficial;
  bool names_unofficial = false;
  for (const std::string& field : optional_fields_) {
    const bool unofficial = std::ranges::count(api_.unofficial_fields, field) > 0;
    const bool is_named = names_field(reply.message, field);
    names_unofficial = names_unofficial || (unofficial && is_named);
    if (is_named || unofficial) (is_named ? named : also_unofficial).push_back(field);
  }
  // A message that names them all is quoting the request.
  if (named.empty() || (named.size() > 1 && named.size() == optional_fields_.size())) return {};
  return fmt::format(" (if the server does not take that field, add --unset {}{})",
                     join(named, ","),
                     names_unofficial && !also_unofficial.empty()
                         ? "; OpenAI also needs --unset " + join(also_unofficial, ",")
                         : "");
}

Params Endpoint::describe() const {
  Params details{{"url", route_.url.origin() + path_}, {"timeout", plan_.timeout.count()}};
  if (after_prompt_) details["body"] = before_prompt_ + *after_prompt_;
  if (route_.proxy) details["proxy"] = route_.proxy->origin();
  return details;
}

}  // namespace infermeter::load
