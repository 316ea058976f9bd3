#include "load/endpoint.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/archive.hpp"
#include "sys/variables.hpp"

namespace infermeter::load {
namespace {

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

Settings fields_of(const LoadPlan& plan, const ContenderPlan& contender) {
  Settings fields = contender.settings;
  fields.insert(plan.fields.begin(), plan.fields.end());
  return fields;
}

}  // namespace

Endpoint::Endpoint(const LoadPlan& plan, const ContenderPlan& contender,
                   std::optional<std::string> body, Secrets& secrets, bool is_ours)
    : plan_(plan),
      api_(find_api(plan.api)),
      fields_(fields_of(plan, contender)),
      file_body_(std::move(body)),
      body_(api_, file_body_, fields_, plan.unset),
      route_{parse_url(contender.target), {}} {
  if (!is_ours) route_.proxy = proxy_for(route_.url);
  headers_ = headers_for(plan, route_, secrets, exposed_key_);
  const bool leaves_machine = !route_.url.is_local() || (route_.proxy && !route_.proxy->is_local());
  if (route_.url.tls || !leaves_machine) exposed_key_.clear();
  base_path_ = api_root(route_.url.path);
  path_ = api_.path.empty() ? route_.url.path : base_path_ + api_.path;
  if (path_.empty()) path_ = "/";
  needs_model_ = api_.needs_model && !fields_.contains("model") &&
                 std::ranges::count(plan.unset, "model") == 0;
  head_ = head(body_.json().is_null() && !file_body_ ? "GET" : "POST", path_);
}

std::string Endpoint::head(const std::string& method, const std::string& path) const {
  const bool relayed = route_.proxy && !route_.url.tls;
  return fmt::format("{} {}{}{} HTTP/1.1\r\n{}", method, relayed ? route_.url.origin() : "", path,
                     route_.url.query, headers_);
}

MakeReader Endpoint::readers(std::int64_t batch) const {
  return api_.readers(body_.json(), plan_, batch);
}

bool Endpoint::shares_server_with(const Endpoint& other) const {
  const Url& own = route_.url;
  const Url& theirs = other.route_.url;
  return own.port == theirs.port &&
         (lower(own.host) == lower(theirs.host) || (own.is_local() && theirs.is_local()));
}

Reply Endpoint::exchange(Client& client, const std::string& request, const MakeReader& readers,
                         std::optional<Seconds> limit) const {
  Reply reply;
  Block block;
  block.route = &route_;
  block.opened_early = 0;
  block.cutoff = limit ? limit : plan_.preparation_limit();
  block.write_request = [&](std::int64_t, std::int64_t, std::string& text) { text = request; };
  block.make_reader = readers;
  client.run(block, [&](const RequestOutcome& outcome) {
    reply = outcome.reply;
    return true;
  });
  return reply;
}

Reply Endpoint::get_within(Client& client, const std::string& path, Seconds limit) const {
  return exchange(client, head("GET", path) + "\r\n", [] { return read_raw(true); }, limit);
}

Reply Endpoint::ask(Client& client, const std::string& path,
                    const std::optional<std::string>& body) const {
  const std::string request =
      body ? fmt::format("{}Content-Length: {}\r\n\r\n{}", head("POST", path), body->size(), *body)
           : head("GET", path) + "\r\n";
  Reply reply = exchange(client, request, [] { return read_raw(true); });
  if (reply.cause == cause::connect || reply.cause == cause::tls)
    fail(Cause::runtime, "{}", reply.message);
  if (reply.unfinished) fail(Cause::runtime, "{} did not answer within --max-time", path);
  return reply;
}

std::vector<std::string> Endpoint::discover_model(Client& client) {
  const Reply reply = ask(client, base_path_ + "/models");
  const std::string& body = reply.body;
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
  body_ = BodyTemplate(api_, file_body_, fields_, plan_.unset);
}

void Endpoint::write_request(const RequestContent& content, std::string& text) const {
  text = head_;
  if (head_.starts_with("GET")) {
    text += "\r\n";
    return;
  }
  text += "Content-Length: ";
  const std::size_t length_at = text.size();
  // The length is known only afterwards. Bodies tend to be alike, so room for as many digits as
  // the last one's had seldom has to be moved.
  thread_local std::size_t digits = 0;
  text.append(digits, '0').append("\r\n\r\n");
  const std::size_t body_at = text.size();
  body_.append(content, text);
  const fmt::format_int length(text.size() - body_at);
  text.replace(length_at, std::exchange(digits, length.size()), length.data(), length.size());
}

std::string Endpoint::advice_on(const Reply& reply) const {
  if (reply.cause == cause::context_length)
    return " (send less, or give the server a longer context)";
  if (reply.cause == "http-404" && api_.name == "images")
    return " (if it serves no images, name its --api, such as chat)";
  if (reply.cause != "http-400" && reply.cause != "http-422") return {};
  const std::vector<std::string> optional_fields = body_.optional_fields();
  std::vector<std::string> named;
  std::vector<std::string> also_unofficial;
  bool names_unofficial = false;
  for (const std::string& field : optional_fields) {
    const bool unofficial = std::ranges::count(api_.unofficial_fields, field) > 0;
    const bool is_named = names_field(reply.message, field);
    names_unofficial = names_unofficial || (unofficial && is_named);
    if (is_named || unofficial) (is_named ? named : also_unofficial).push_back(field);
  }
  // A message that names them all is quoting the request.
  if (named.empty() || (named.size() > 1 && named.size() == optional_fields.size())) return {};
  return fmt::format(" (if the server does not take that field, add --unset {}{})",
                     join(named, ","),
                     names_unofficial && !also_unofficial.empty()
                         ? "; OpenAI also needs --unset " + join(also_unofficial, ",")
                         : "");
}

Params Endpoint::describe() const {
  Params details{{"url", route_.url.origin() + path_}, {"timeout", plan_.timeout.count()}};
  if (api_.takes_prompts()) details["body"] = body_.text();
  if (route_.proxy) details["proxy"] = route_.proxy->origin();
  return details;
}

}  // namespace infermeter::load
