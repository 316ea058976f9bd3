#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace infermeter::load {

struct Url {
  bool tls = false;
  std::string credentials;  ///< This is "user:password", decoded.
  std::string host;         ///< An IPv6 address has no brackets here.
  std::string port;
  std::string path;
  std::string query;  ///< It starts with its '?'.

  /// Returns the host and port as the Host header has them.
  [[nodiscard]] std::string authority(bool always_port = false) const;
  [[nodiscard]] std::string origin() const { return (tls ? "https://" : "http://") + authority(); }
  /// Returns the credentials as HTTP's Basic scheme sends them.
  [[nodiscard]] std::string basic_token() const;
  /// Says whether the host is this machine, by its name or by a loopback address.
  [[nodiscard]] bool is_local() const;
};

/// A bare "host:port" means HTTP.
[[nodiscard]] Url parse_url(std::string_view text);
/// Escapes a name so that it is one part of a path, whatever it holds.
[[nodiscard]] std::string escape_path_segment(std::string_view name);
/// Returns the proxy that the environment names for `url`, by curl's rules.
[[nodiscard]] std::optional<Url> proxy_for(const Url& url);

}  // namespace infermeter::load
