#include "load/http/url.hpp"

#include <algorithm>

#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/grammar/alnum_chars.hpp>
#include <boost/url/grammar/lut_chars.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "load/apis/base64.hpp"
#include "sys/variables.hpp"

namespace infermeter::load {
namespace {

namespace urls = boost::urls;

/// Leaves a '%' that starts no escape as it is.
std::string percent_decode(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto piece = urls::make_pct_string_view(text.substr(0, text[0] == '%' ? 3 : 1));
    plain += piece ? piece->decode() : "%";
    text.remove_prefix(piece ? piece->size() : 1);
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
  namespace ip = boost::asio::ip;
  boost::system::error_code error;
  const ip::network_v4 network = ip::make_network_v4(range, error);
  if (error || network.prefix_length() == 0) return false;
  const ip::network_v4 own(ip::make_address_v4(host, error), network.prefix_length());
  return !error && own.network() == network.network();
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

std::string Url::basic_token() const {
  return encode_base64(contains(credentials, ":") ? credentials : credentials + ":");
}

bool Url::is_local() const {
  const std::string name = lower(host);
  return name == "localhost" || name.ends_with(".localhost") ||
         name == lower(boost::asio::ip::host_name()) || name == "::1" || name == "::" ||
         name == "0.0.0.0" || in_ipv4_range(name, "127.0.0.0/8");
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
  if (const auto at = rest.substr(0, rest.find_first_of("/?")).rfind('@');
      at != std::string_view::npos) {
    url.credentials = percent_decode(rest.substr(0, at));
    rest.remove_prefix(at + 1);
  }
  // People type what RFC 3986 forbids, such as spaces, braces and an IPv6 address's zone, and Boost
  // 1.81 refuses a name that starts like an IPv4 address. So all but the separators is escaped for
  // the parser, and decoding a part gives back what was typed.
  constexpr urls::grammar::lut_chars plain(urls::grammar::alnum_chars);
  const std::size_t bracketed = rest.starts_with('[') ? rest.find(']') + 1 : 0;
  const std::string escaped = "http://" + urls::encode(rest.substr(0, bracketed), plain) +
                              urls::encode(rest.substr(bracketed), plain + ":/?");
  std::int64_t number = 0;
  // Boost 1.81 also takes what follows a port's digits for a path, as in "host:80x".
  if (const auto parts = urls::parse_uri(escaped);
      parts && (parts->encoded_path().empty() || parts->encoded_path().starts_with('/'))) {
    url.host = parts->host();
    if (bracketed > 0 && url.host.size() == bracketed) url.host = url.host.substr(1, bracketed - 2);
    url.path = percent_encode(parts->path());
    if (parts->has_query()) url.query = '?' + percent_encode(parts->query());
    const std::string_view port = parts->port();
    number = port.empty() ? (url.tls ? 443 : 80) : to_integer(port).value_or(0);
  }
  if (url.host.empty() || url.host.find_first_of("[]/?") != std::string::npos ||
      percent_encode(url.host) != url.host || number < 1 || number > 65535) {
    // What was taken for the host and port is then a user and the start of a password.
    if (url.credentials.empty() && contains(text, "@") && rest.find_first_not_of(":/?") == 0)
      reject("a URL's password cannot hold /, ? or # as they are; write them as %2F, %3F and %23");
    reject_at({.value = std::string(text)},
              "'{}' is not a URL such as http://localhost:8000 or http://[::1]:8000", text);
  }
  url.port = std::to_string(number);
  return url;
}

std::string escape_path_segment(std::string_view name) {
  return urls::encode(name, urls::unreserved_chars);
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
