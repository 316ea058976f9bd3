#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace infermeter::load {

struct Url {
  bool tls = false;
  std::string credentials;  ///< "user:password", decoded.
  std::string host;         ///< Without the brackets of an IPv6 address.
  std::string port;
  std::string path;
  std::string query;  ///< With its '?'.

  /// As the Host header has it.
  [[nodiscard]] std::string authority(bool always_port = false) const;
  /// Whether the host is this machine, by its name or by a loopback address.
  [[nodiscard]] bool is_local() const;
  [[nodiscard]] std::string origin() const { return (tls ? "https://" : "http://") + authority(); }
};

/// A bare "host:port" means HTTP.
[[nodiscard]] Url parse_url(std::string_view text);

/// The proxy that the environment names for `url`, by curl's rules.
[[nodiscard]] std::optional<Url> proxy_for(const Url& url);

}  // namespace infermeter::load
