#pragma once

#include <optional>
#include <string>

#include "base/secrets.hpp"
#include "load/apis/api.hpp"
#include "load/apis/body_template.hpp"
#include "load/client.hpp"

namespace infermeter::load {

/// One contender of `load`: where its requests go, what they say, and how replies are judged.
class Endpoint {
 public:
  /// `body` is the content of `--body`. Credentials from the environment are added to `secrets`.
  /// A server that the program starts `is_ours`, and is reached through no proxy.
  Endpoint(const LoadPlan& plan, const ContenderPlan& contender, std::optional<std::string> body,
           Secrets& secrets, bool is_ours = false);

  [[nodiscard]] const ServerApi& api() const { return api_; }
  [[nodiscard]] const Route& route() const { return route_; }
  /// Returns what comes before "/v1" in the paths.
  [[nodiscard]] std::string root_path() const {
    return base_path_.substr(0, base_path_.rfind("/v1"));
  }
  /// Says whether the API needs a model and none was named.
  [[nodiscard]] bool needs_model() const { return needs_model_; }
  /// The name is empty unless the model was discovered.
  [[nodiscard]] const std::string& discovered_model() const { return discovered_model_; }
  /// Asks the server for its models, and takes the first. Returns all their names.
  std::vector<std::string> discover_model(Client& client);
  /// Takes a model that was discovered by another rank.
  void use_model(const std::string& name);

  /// Says whether the two reach one server, and so one cache, by their addresses.
  [[nodiscard]] bool shares_server_with(const Endpoint& other) const;

  [[nodiscard]] const BodyTemplate& body() const { return body_; }
  /// Returns a request's first line and its usual headers, but for its length.
  [[nodiscard]] std::string head(const std::string& method, const std::string& path) const;
  /// Replaces `text` with the bytes of a request.
  void write_request(const RequestContent& content, std::string& text) const;
  /// Returns what makes the readers of the replies to requests of `batch` items.
  [[nodiscard]] MakeReader readers(std::int64_t batch) const;

  /// Sends one request that is not measured, and waits for its reply.
  [[nodiscard]] Reply exchange(Client& client, const std::string& request,
                               const MakeReader& readers, std::optional<Seconds> limit = {}) const;
  /// Gets `path` and keeps the reply's body, but waits no longer than `limit`.
  [[nodiscard]] Reply get_within(Client& client, const std::string& path, Seconds limit) const;
  /// Gets `path`, or posts `body` to it, and keeps the reply's body. Throws if there is no answer.
  [[nodiscard]] Reply ask(Client& client, const std::string& path,
                          const std::optional<std::string>& body = {}) const;

  /// Returns what to add to the server's refusal if it names fields of the request.
  [[nodiscard]] std::string advice_on(const Reply& reply) const;
  /// Returns the variable whose key goes to another machine without TLS, if there is one.
  [[nodiscard]] const std::string& exposed_key() const { return exposed_key_; }

  /// Returns the result's details: the URL, the time-out, the proxy and the body without a prompt.
  [[nodiscard]] Params describe() const;

 private:
  const LoadPlan& plan_;
  const ServerApi& api_;
  Settings fields_;
  std::optional<std::string> file_body_;
  BodyTemplate body_;
  Route route_;
  std::string base_path_;
  std::string path_;
  std::string headers_;
  std::string exposed_key_;
  bool needs_model_ = false;
  std::string discovered_model_;

  std::string head_;
};

}  // namespace infermeter::load
