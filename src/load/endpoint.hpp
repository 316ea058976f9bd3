#pragma once

#include <optional>
#include <string>

#include "base/secrets.hpp"
#include "load/apis/api.hpp"
#include "load/client.hpp"

namespace infermeter::load {

/// One contender of `load`: where its requests go, what they say, and how replies are judged.
class Endpoint {
 public:
  /// `body` is the content of `--body`. Credentials from the environment are added to `secrets`.
  Endpoint(const LoadPlan& plan, const ContenderPlan& contender, std::optional<std::string> body,
           Secrets& secrets);

  [[nodiscard]] const ServerApi& api() const { return api_; }
  [[nodiscard]] const Route& route() const { return route_; }
  /// Says whether the API needs a model and none was named.
  [[nodiscard]] bool needs_model() const { return needs_model_; }
  /// The name is empty unless the model was discovered.
  [[nodiscard]] const std::string& discovered_model() const { return discovered_model_; }
  /// Asks the server for its models, and takes the first. Returns all their names.
  std::vector<std::string> discover_model(Client& client);
  /// Takes a model that was discovered by another rank.
  void use_model(const std::string& name);

  /// `prompt` is JSON text without its quotes, as from `escape_prompt`.
  void write_request(std::string_view prefix, std::string_view prompt, std::string& text) const;
  [[nodiscard]] const MakeReader& make_reader() const { return make_reader_; }

  /// Returns what to add to the server's refusal if it names fields of the request.
  [[nodiscard]] std::string advice_on(const Reply& reply) const;
  /// Returns the variable whose key goes to another machine without TLS, if there is one.
  [[nodiscard]] const std::string& exposed_key() const { return exposed_key_; }

  /// Returns the result's details: the URL, the time-out, the proxy and the body without a prompt.
  [[nodiscard]] Params describe() const;

 private:
  void build_body();
  [[nodiscard]] std::string head(const std::string& method, const std::string& path) const;

  const LoadPlan& plan_;
  const ServerApi& api_;
  Settings fields_;
  std::optional<std::string> file_body_;
  Route route_;
  std::string base_path_;
  std::string path_;
  std::string headers_;
  std::string exposed_key_;
  std::vector<std::string> optional_fields_;  ///< `--unset` could remove these from the body.
  bool needs_model_ = false;
  std::string discovered_model_;

  std::string head_;
  std::string before_prompt_;
  std::optional<std::string> after_prompt_;  ///< It is absent if the API takes no prompts.
  MakeReader make_reader_;
};

[[nodiscard]] std::string escape_prompt(const std::string& prompt);

}  // namespace infermeter::load
