#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/secrets.hpp"
#include "load/client.hpp"
#include "plan/load_plan.hpp"

namespace infermeter::load {

/// One contender of `load`: where its requests go, what they say, and how replies are judged.
class Endpoint {
 public:
  /// `body` is the content of `--body`. Credentials from the environment are added to `secrets`.
  Endpoint(const LoadPlan& plan, const ContenderPlan& contender, std::optional<std::string> body,
           Secrets& secrets);

  [[nodiscard]] const Route& route() const { return route_; }
  /// Whether the API needs a model and none was named.
  [[nodiscard]] bool needs_model() const { return needs_model_; }
  /// Empty unless `discover_model` found one.
  [[nodiscard]] const std::string& discovered_model() const { return discovered_model_; }
  /// Asks the server for its models, and takes the first. Returns all their names.
  std::vector<std::string> discover_model(Client& client);
  /// Takes a model that was discovered elsewhere.
  void use_model(const std::string& name);

  /// `prompt` is JSON text without its quotes, as from `escape_prompt`.
  void write_request(std::string_view prefix, std::string_view prompt, std::string& text) const;
  [[nodiscard]] std::unique_ptr<ReplyReader> make_reader() const;

  /// What to add to the message of a refusal that names fields of the request. It is often empty.
  [[nodiscard]] std::string advice_on(const Reply& reply) const;
  /// The variable whose key goes to another machine without TLS, if there is one.
  [[nodiscard]] const std::string& exposed_key() const { return exposed_key_; }

  /// The endpoint and the body without its prompt.
  [[nodiscard]] Params describe() const;

 private:
  void build_body();
  [[nodiscard]] std::string head(const std::string& method, const std::string& path) const;

  const LoadPlan& plan_;
  Settings fields_;
  std::optional<std::string> file_body_;
  Route route_;
  std::string base_path_;
  std::string path_;
  std::string headers_;
  std::string exposed_key_;
  std::vector<std::string> optional_fields_;  ///< The body's fields that `--unset` could remove.
  bool needs_model_ = false;
  std::string discovered_model_;

  std::string head_;
  std::string before_prompt_;
  std::optional<std::string> after_prompt_;  ///< Absent if the body has no place for a prompt.
  bool streamed_ = false;
  ImageExpectation images_;
};

[[nodiscard]] std::string escape_prompt(const std::string& prompt);

}  // namespace infermeter::load
