#include "load/endpoint.hpp"

#include <algorithm>
#include <cctype>

#include "formats/archive.hpp"
#include "load/request_head.hpp"

namespace infermeter::load {
namespace {

/// Stands for the prompt while the body is built. A private-use character, which JSON leaves as it
/// is.
constexpr std::string_view prompt_mark = "\uE000prompt\uE000";

Json field_value(std::string_view typed) {
  const std::string text = replace_all(typed, "{prompt}", prompt_mark);
  return Json::accept(text) ? parse_json(text, "a field's value")
                            : Json(std::string(unquote(text)));
}

/// The object or array that holds the last part of a dotted path; with `create`, made as needed.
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

Json usual_body(Api api) {
  const std::string prompt(prompt_mark);
  if (api == Api::images) {
    return {{"prompt", prompt},
            {"size", "1024x1024"},
            {"num_inference_steps", 50},
            {"guidance_scale", 5.0},
            {"seed", 43},
            {"negative_prompt", " "},
            {"response_format", "b64_json"},
            {"n", 1}};
  }
  if (api == Api::completions) return {{"prompt", prompt}, {"max_tokens", 128}, {"stream", true}};
  return {{"messages", Json::array({{{"role", "user"}, {"content", prompt}}})},
          {"max_tokens", 128},
          {"stream", true}};
}

ImageExpectation expect_images(const Json& body, bool keep) {
  ImageExpectation expected;
  expected.keep = keep;
  expected.allow_links = body.value("response_format", Json()) != "b64_json";
  if (const Json count = body.value("n", Json()); count.is_number_integer()) expected.count = count;
  if (const Json size = body.value("size", Json()); size.is_string()) {
    const std::vector<std::string> parts = split(size.get<std::string>(), 'x');
    const auto width = to_integer(parts.front());
    const auto height = to_integer(parts.back());
    if (parts.size() == 2 && width && height) expected.size = Shape{*width, *height};
  }
  return expected;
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

}  // namespace

std::string escape_prompt(const std::string& prompt) {
  const std::string quoted = to_text(prompt);
  return quoted.substr(1, quoted.size() - 2);
}

Endpoint::Endpoint(const LoadPlan& plan, const ContenderPlan& contender,
                   std::optional<std::string> body, Secrets& secrets)
    : plan_(plan),
      fields_(contender.settings),
      file_body_(std::move(body)),
      route_{parse_url(contender.target), {}} {
  route_.proxy = proxy_for(route_.url);
  const Headers headers = headers_for(plan, route_, secrets);
  headers_ = headers.lines;
  const bool leaves_machine = !route_.url.is_local() || (route_.proxy && !route_.proxy->is_local());
  if (!route_.url.tls && leaves_machine) exposed_key_ = headers.key_variable;
  base_path_ = api_root(route_.url.path);
  static constexpr std::array endpoints{"/images/generations", "/chat/completions", "/completions"};
  const std::string exact = route_.url.path.empty() ? "/" : route_.url.path;
  path_ =
      plan.api == Api::raw ? exact : base_path_ + endpoints.at(static_cast<std::size_t>(plan.api));
  fields_.insert(plan.fields.begin(), plan.fields.end());
  needs_model_ = (plan.api == Api::chat || plan.api == Api::completions) &&
                 !fields_.contains("model") && std::ranges::count(plan.unset, "model") == 0;
  build_body();
}

std::string Endpoint::head(const std::string& method, const std::string& path) const {
  const bool relayed = route_.proxy && !route_.url.tls;
  return fmt::format("{} {}{}{} HTTP/1.1\r\n{}", method, relayed ? route_.url.origin() : "", path,
                     route_.url.query, headers_);
}

void Endpoint::build_body() {
  const bool raw = plan_.api == Api::raw;
  if (raw && fields_.empty() && plan_.unset.empty()) {
    head_ = head(file_body_ ? "POST" : "GET", path_);
    before_prompt_ = file_body_.value_or("");
    return;
  }
  Json body = raw ? parse_json(file_body_.value_or("{}"), "--body, whose fields are to be changed,")
                  : usual_body(plan_.api);
  for (const auto& [key, value] : fields_) set_field(body, key, field_value(value));
  if (!raw) {
    streamed_ = body.value("stream", Json()) == true;
    if (streamed_ && !body.contains("stream_options"))
      body["stream_options"] = {{"include_usage", true}};
  }
  for (const std::string& key : plan_.unset) {
    if (key != "model" || body.contains(key)) unset_field(body, key);
  }
  if (!raw && !body.contains("stream")) {
    streamed_ = false;
    body.erase("stream_options");
  }
  if (plan_.api == Api::images) images_ = expect_images(body, !plan_.image_folder.empty());

  optional_fields_.clear();
  for (const auto& [name, value] : body.items()) {
    if (!raw && name != "model" && !contains(to_text(value), prompt_mark))
      optional_fields_.push_back(name);
  }

  head_ = head("POST", path_);
  const std::string text = to_text(body);
  const auto mark = text.find(prompt_mark);
  if (raw ? mark != std::string::npos
          : mark == std::string::npos || mark != text.rfind(prompt_mark)) {
    reject("{}", raw ? "--api raw has no prompts to put in place of {prompt}"
                     : "the request needs exactly one place for the prompt; in a field that "
                       "replaces the usual one, write {prompt}");
  }
  before_prompt_ = text.substr(0, mark);
  if (mark != std::string::npos) after_prompt_ = text.substr(mark + prompt_mark.size());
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
      reply.ok() && Json::accept(body) ? parse_json(body, "the list of models") : Json();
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

std::unique_ptr<ReplyReader> Endpoint::make_reader() const {
  if (plan_.api == Api::raw) return read_raw();
  return plan_.api == Api::images ? read_images(images_) : read_text(streamed_);
}

std::string Endpoint::advice_on(const Reply& reply) const {
  if (reply.cause != "http-400" && reply.cause != "http-422") return {};
  std::vector<std::string> named;
  std::vector<std::string> also_foreign;
  bool names_foreign = false;
  for (const std::string& field : optional_fields_) {
    static constexpr std::array not_openais{"num_inference_steps", "guidance_scale", "seed",
                                            "negative_prompt"};
    const bool foreign = plan_.api == Api::images && std::ranges::count(not_openais, field) > 0;
    const bool is_named = names_field(reply.message, field);
    names_foreign = names_foreign || (foreign && is_named);
    if (is_named || foreign) (is_named ? named : also_foreign).push_back(field);
  }
  // A message that names them all is quoting the request.
  if (named.empty() || (named.size() > 1 && named.size() == optional_fields_.size())) return {};
  return fmt::format(" (if the server does not take that field, add --unset {}{})",
                     join(named, ","),
                     names_foreign && !also_foreign.empty()
                         ? "; OpenAI also needs --unset " + join(also_foreign, ",")
                         : "");
}

Params Endpoint::describe() const {
  Params details{{"url", route_.url.origin() + path_}, {"timeout", plan_.timeout.count()}};
  if (plan_.api != Api::raw) details["body"] = before_prompt_ + after_prompt_.value_or("");
  if (route_.proxy) details["proxy"] = route_.proxy->origin();
  return details;
}

}  // namespace infermeter::load
