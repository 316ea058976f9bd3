#include "load/apis/reply_json.hpp"

#include <algorithm>
#include <array>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace infermeter::load {

Found parse_reply(std::string_view text) {
  thread_local simdjson::dom::parser parser;
  return parser.parse(text.data(), text.size());
}

std::vector<Found> items_of(Found list) {
  std::vector<Found> items;
  if (const auto array = as<simdjson::dom::array>(list)) {
    for (const Element item : *array) items.emplace_back(Element{item});
  }
  return items;
}

std::optional<std::string> error_in(Found document) {
  const bool flat = as<std::string_view>(document["object"]) == "error";
  for (const Found& found : {document["error"]["message"], document["error"], document["detail"],
                             flat ? document["message"] : document["error"]}) {
    const auto element = as<Element>(found);
    if (!element || element->is_null() || as<bool>(found) == false ||
        as<std::string_view>(found) == "")
      continue;
    return element->is_string() ? std::string(element->get_string().value_unsafe())
                                : simdjson::minify(*element);
  }
  return std::nullopt;
}

std::string server_message(std::string_view body) {
  const Found document = parse_reply(body);
  if (auto message = error_in(document)) return *message;
  if (const auto message = as<std::string_view>(document["message"])) return std::string(*message);
  body = trim(body);
  if (!body.starts_with('<')) return body.empty() ? "an empty body" : std::string(body);
  const std::string page = lower(body);
  const auto title = page.find("<title>");
  if (title == std::string::npos) return "an HTML page";
  return "an HTML page: " +
         std::string(trim(body.substr(title + 7, page.find('<', title + 7) - title - 7)));
}

// No two servers give this refusal the same status or code, so only their words tell.
std::string cause_of_refusal(std::string_view message, std::string usual) {
  static constexpr std::array phrases{
      "maximum context length",      "exceeds the context window",    // OpenAI and vLLM
      "maximum model length",                                         // vLLM
      "model's context length",                                       // SGLang and vLLM
      "available context size",      "max context size",              // llama.cpp
      "`max_new_tokens` must be <=", "`inputs` must have less than",  // Hugging Face's servers
      "context_length_exceeded",     "exceed_context_size"};
  const std::string text = lower(message);
  const bool named =
      std::ranges::any_of(phrases, [&](const char* phrase) { return contains(text, phrase); });
  return named ? cause::context_length : std::move(usual);
}

std::optional<std::int64_t> token_count(Found found) {
  const auto value = as<std::int64_t>(found);
  return value >= 0 && value < limits::reply_tokens ? value : std::nullopt;
}

std::optional<Found> parse_or_fail(std::string_view body, Reply& reply) {
  Found document = parse_reply(body);
  if (!document.is_object()) {
    reply.fail(cause::bad_reply, "the reply is not a JSON object but " + server_message(body));
  } else if (const auto message = error_in(document)) {
    reply.fail(cause_of_refusal(body, cause::server_error), *message);
  }
  return reply.ok() ? std::optional(document) : std::nullopt;
}

void read_server_figures(Found document, Reply& reply) {
  const auto figure = [](Found found) {
    const auto value = as<double>(found);
    return value >= 0 && value < 1e9 ? value : std::nullopt;
  };
  if (const auto seconds = figure(document["inference_time_s"]))
    reply.server_time = Seconds{*seconds};
  // SGLang reports its memory at the top level, and vllm-omni among its metrics.
  for (const Found& found : {document["peak_memory_mb"], document["metrics"]["peak_memory_mb"]}) {
    if (const auto megabytes = figure(found))
      reply.server_memory = static_cast<std::int64_t>(*megabytes * 0x1p20);
  }
  // llama.cpp times the prompt and the generation apart.
  if (const auto generating = figure(document["timings"]["predicted_ms"])) {
    reply.server_time =
        Seconds{(*generating + figure(document["timings"]["prompt_ms"]).value_or(0)) / 1e3};
  }
}

}  // namespace infermeter::load
