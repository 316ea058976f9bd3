#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "load/apis/answer.hpp"
#include "load/reply.hpp"
#include "plan/load_plan.hpp"

namespace infermeter::load {

/// Everything that sets one value of `--api` apart from the others.
struct ServerApi {
  std::string name;
  /// Requests go to this path below "/v1", or without one to the exact URL.
  std::string path;
  /// This is JSON in which "{prompt}" marks the prompt. Without it, `--body` is sent.
  std::string usual_body;
  /// An API that does not list one of these flags refuses it.
  std::vector<std::string> flags;
  /// OpenAI refuses these fields of the usual body, so the advice on one names the others too.
  std::vector<std::string> unofficial_fields;
  bool needs_model = false;     ///< Without `--model`, the server is asked for its first.
  bool generates_text = false;  ///< Replies hold tokens, and can be streamed.
  bool takes_messages = false;  ///< The prompt is one of a list of messages, which can hold images.
  bool takes_tensors = false;   ///< Requests are made from a model's inputs, and not from a body.
  /// All contenders get the same `--unique-prompts` tag, so that identical replies can be noticed.
  bool shares_tags = false;
  /// Returns what makes the readers for the replies to `body`, when it holds `batch` items.
  MakeReader (*readers)(const nlohmann::ordered_json& body, const LoadPlan& plan,
                        std::int64_t batch) = nullptr;

  /// Reads a whole body for the check of answers, or else fails `reply`.
  Answer (*read_answer)(std::string_view body, Reply& reply) = nullptr;
  std::string_view usual_rule = "tokens";  ///< It is the default of `--agree`.
  /// That check overrules these fields, and asks for the most likely tokens with the others.
  Settings answer_fields;
  Settings likely_token_fields;

  [[nodiscard]] bool takes_prompts() const { return !usual_body.empty(); }
};

[[nodiscard]] std::span<const ServerApi> server_apis();
[[nodiscard]] std::vector<std::string> api_names();
/// Refuses a name that no API has.
[[nodiscard]] const ServerApi& find_api(std::string_view name);

}  // namespace infermeter::load
