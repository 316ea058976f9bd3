#include "load/url.hpp"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sys/variables.hpp"

namespace infermeter::load {
namespace {

std::string percent_decode(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const bool escape =
        text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ptr == &text[i + 2] + 1;
    plain += escape ? static_cast<char>(byte) : text[i];
    if (escape) i += 2;
  }
  return plain;
}

/// Escapes only what cannot stand in a request line.
std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    encoded += byte <= ' ' || byte >= 0x7F ? fmt::format("%{:02X}", byte) : std::string(1, c);
  }
  return encoded;
}

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = variable(name); !value.empty()) return value;
  }
  return {};
}

bool in_ipv4_range(const std::string& host, const std::string& range) {
  const auto slash = range.find('/');
  const auto bits = slash == std::string::npos ? std::nullopt : to_integer(range.substr(slash + 1));
  in_addr address{};
  in_addr network{};
  return bits && *bits > 0 && *bits <= 32 && ::inet_pton(AF_INET, host.c_str(), &address) == 1 &&
         ::inet_pton(AF_INET, range.substr(0, slash).c_str(), &network) == 1 &&
         (ntohl(address.s_addr ^ network.s_addr) >> (32 - *bits)) == 0;
}

bool bypasses_proxy(const Url& url) {
  const std::string host = lower(url.host);
  return std::ranges::any_of(
      split(lower(first_variable({"no_proxy", "NO_PROXY"})), ','), [&](std::string entry) {
        if (entry == "*") return true;
        entry.erase(0, entry.find_first_not_of("*."));
        return !entry.empty() && (host == entry || host.ends_with("." + entry) ||
                                  lower(url.authority(true)) == entry ||
                                  "[" + host + "]" == entry || in_ipv4_range(host, entry));
      });
}

}  // namespace

std::string Url::authority(bool always_port) const {
  const bool usual = port == (tls ? "443" : "80") && !always_port;
  return (contains(host, ":") ? "[" + host + "]" : host) + (usual ? "" : ":" + port);
}

bool Url::is_local() const {
  std::array<char, 256> own_name{};
  ::gethostname(own_name.data(), own_name.size() - 1);
  const std::string name = lower(host);
  return name == "localhost" || name.ends_with(".localhost") || name == lower(own_name.data()) ||
         name == "::1" || name == "::" || name == "0.0.0.0" || in_ipv4_range(name, "127.0.0.0/8");
}

Url parse_url(std::string_view text) {
  Url url;
  std::string_view rest = trim(text);
  if (const auto mark = rest.find("://"); mark != std::string_view::npos) {
    const std::string scheme = lower(rest.substr(0, mark));
    if (scheme != "http" && scheme != "https")
      reject_at({.value = std::string(text)}, "'{}' is not an http:// or https:// URL", text);
    url.tls = scheme == "https";
    rest.remove_prefix(mark + 3);
  }
  rest = rest.substr(0, rest.find('#'));
  std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  rest.remove_prefix(authority.size());
  url.path = percent_encode(rest.substr(0, rest.find('?')));
  url.query = percent_encode(rest.substr(std::min(rest.find('?'), rest.size())));
  if (const auto at = authority.rfind('@'); at != std::string_view::npos) {
    url.credentials = percent_decode(authority.substr(0, at));
    authority.remove_prefix(at + 1);
  }
  const bool bracketed = authority.starts_with('[') && contains(authority, "]");
  const std::size_t host_end =
      bracketed ? authority.find(']') + 1 : std::min(authority.find(':'), authority.size());
  url.host = bracketed ? authority.substr(1, host_end - 2) : authority.substr(0, host_end);
  const std::string_view port = authority.substr(host_end);
  std::int64_t number = url.tls ? 443 : 80;
  if (!port.empty() && port != ":")
    number = port.starts_with(':') ? to_integer(port.substr(1)).value_or(0) : 0;
  if (url.host.empty() || percent_encode(url.host) != url.host || number < 1 || number > 65535) {
    // What was taken for the host and port is then a user and the start of a password.
    if (url.credentials.empty() && contains(text, "@") && !url.host.empty())
      reject("a URL's password cannot hold /, ? or # as they are; write them as %2F, %3F and %23");
    reject_at({.value = std::string(text)},
              "'{}' is not a URL such as http://localhost:8000 or http://[::1]:8000", text);
  }
  url.port = std::to_string(number);
  return url;
}

std::optional<Url> proxy_for(const Url& url) {
  const std::string named =
      url.tls ? first_variable({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"})
              : first_variable({"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"});
  if (named.empty() || bypasses_proxy(url)) return std::nullopt;
  try {
    if (Url proxy = parse_url(named); !proxy.tls) return proxy;
  } catch (const Error&) {
    // Its message would show the variable, which may hold a password.
    reject("the proxy variable for {} is not an http:// URL; unset it, or add the host to no_proxy",
           url.origin());
  }
  reject("a proxy that is itself reached over TLS is not supported; add {} to no_proxy", url.host);
}

}  // namespace infermeter::load
