#include "core/secrets.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace infermeter {
namespace {

bool names_a_credential(std::string_view key) {
  static constexpr std::array<std::string_view, 10> endings{
      "token",   "secret", "password",   "passwd",     "api_key",
      "api-key", "apikey", "secret_key", "access_key", "authorization"};
  const std::string name = lower(key);
  return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

/// `class_token=false` and `pad_token=0` are settings, not credentials.
bool is_plain_setting(std::string_view value) {
  const std::string word = lower(value);
  return word.size() < 4 || word == "true" || word == "false" || word == "none" || word == "null";
}

}  // namespace

Secrets::Secrets(std::span<const std::string> arguments) {
  for (const std::string& argument : arguments) {
    scan_keys(argument);
    scan_urls(argument);
  }
}

void Secrets::scan_keys(std::string_view argument) {
  for (auto at = argument.find('='); at != std::string_view::npos;
       at = argument.find('=', at + 1)) {
    if (!names_a_credential(argument.substr(0, at))) continue;
    // --vary lists several values; a target's list ends at the next KEY=.
    const auto values = split(argument.substr(at + 1), ',');
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto equals = values[i].find('=');
      if (i > 0 && equals != std::string::npos && !values[i].ends_with('=')) break;
      if (!is_plain_setting(values[i])) add(unquote(values[i]));
    }
  }
}

void Secrets::scan_urls(std::string_view argument) {
  for (auto at = argument.find("://"); at != std::string_view::npos;
       at = argument.find("://", at + 1)) {
    std::string_view authority = argument.substr(at + 3);
    authority = authority.substr(0, authority.find('/'));
    const auto colon = authority.find(':');
    const auto host = authority.rfind('@');
    if (host != std::string_view::npos && colon < host && !contains(authority.substr(host), "=")) {
      add(authority.substr(colon + 1, host - colon - 1));
    }
  }
}

void Secrets::add(std::string_view secret) {
  if (secret.empty()) return;
  values_.emplace_back(secret);
  std::ranges::sort(values_, std::greater{}, &std::string::size);
}

std::string Secrets::scrub(std::string text) const {
  constexpr std::string_view mask = "***";
  for (const std::string& secret : values_) {
    for (auto at = text.find(secret); at != std::string::npos;
         at = text.find(secret, at + mask.size())) {
      text.replace(at, secret.size(), mask);
    }
  }
  return text;
}

}  // namespace infermeter
