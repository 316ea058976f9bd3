#include "load/http/request_headers.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/variables.hpp"

namespace infermeter::load {
namespace {

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text,
                             [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; });
}

/// Returns the key, and sets `source` to the variable that held it.
std::string key_from_environment(const std::string& named, std::string& source) {
  for (const std::string& name :
       named.empty() ? std::vector<std::string>{"INFERMETER_API_KEY", "OPENAI_API_KEY"}
                     : std::vector{named}) {
    std::string key(trim(variable(name.c_str())));
    if (has_control_character(key))
      reject("the key in the environment holds a line break or another control character");
    if (key.empty()) continue;
    source = name;
    return key;
  }
  // The name is not shown, in case the key itself was typed there.
  if (!named.empty())
    reject_at({"--api-key-env"},
              "--api-key-env takes the name of an environment variable, and that one is not set");
  return {};
}

std::string basic_authorization(const Url& url, Secrets& secrets) {
  secrets.add(url.basic_token());
  secrets.add(url.credentials.substr(url.credentials.find(':') + 1));
  return "Basic " + url.basic_token();
}

}  // namespace

Headers headers_for(const LoadPlan& plan, const Route& route, Secrets& secrets) {
  std::string key_variable;
  std::vector<std::pair<std::string, std::string>> headers{{"Host", route.url.authority()},
                                                           {"User-Agent", "infermeter"},
                                                           {"Content-Type", "application/json"},
                                                           {"Accept-Encoding", "identity"}};
  if (!route.url.credentials.empty()) {
    headers.emplace_back("Authorization", basic_authorization(route.url, secrets));
  } else if (const std::string key = key_from_environment(plan.key_variable, key_variable);
             !key.empty()) {
    // Local servers take placeholders such as "EMPTY", and masking so short a word would garble the
    // result.
    if (key.size() >= 6) secrets.add(key);
    headers.emplace_back("Authorization", "Bearer " + key);
  }
  if (route.proxy && !route.proxy->credentials.empty()) {
    const std::string value = basic_authorization(*route.proxy, secrets);
    // With TLS it goes with CONNECT instead.
    if (!route.url.tls) headers.emplace_back("Proxy-Authorization", value);
  }
  std::string lines;
  for (const std::string& header : plan.headers) {
    const auto colon = header.find(':');
    const std::string name(trim(std::string_view(header).substr(0, colon)));
    const auto in_name = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    };
    if (colon == std::string::npos || name.empty() || !std::ranges::all_of(name, in_name) ||
        has_control_character(header)) {
      reject_at({"--header"}, "--header takes 'Name: value' on one line");
    }
    if (lower(name) == "content-length" || lower(name) == "transfer-encoding")
      reject_at({"--header"}, "--header cannot set {}", name);
    if (lower(name) == "authorization") key_variable.clear();
    std::erase_if(headers, [&](const auto& usual) { return lower(usual.first) == lower(name); });
    // As in curl, an empty value takes a usual header away.
    if (const auto value = trim(std::string_view(header).substr(colon + 1)); !value.empty())
      lines += fmt::format("{}: {}\r\n", name, value);
  }
  std::string usual;
  for (const auto& [name, value] : headers) usual += fmt::format("{}: {}\r\n", name, value);
  return {usual + lines, key_variable};
}

}  // namespace infermeter::load
