// Finds the credentials in a command line. secrets.cpp masks them.
#include <algorithm>
#include <vector>

#include <openssl/evp.h>

#include "base/secrets.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

using WordList = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, WordList words) { return std::ranges::count(words, word) > 0; }

bool ends_with_any(std::string_view text, WordList endings) {
  return std::ranges::any_of(endings, [&](auto ending) { return text.ends_with(ending); });
}

/// `class_token=false` and `pad_token=0` are settings, not credentials.
bool is_plain_setting(std::string_view value) {
  return value.size() < 4 || is_among(lower(value), {"true", "false", "none", "null"});
}

/// Classifies what a field's name says of its value.
enum class Naming : std::uint8_t { plain, some_key, credential };

/// Judges the name with which `text` ends, however its words are joined.
Naming naming_of(std::string_view text) {
  constexpr std::size_t longest = 40;  // No name below is as long.
  const std::string tail = lower(text.substr(text.size() - std::min(text.size(), longest)));
  const std::size_t start = tail.find_last_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") + 1;
  std::string name = tail.substr(start);
  const bool in_query = start > 0 && (tail[start - 1] == '?' || tail[start - 1] == '&');
  if (in_query && (is_among(name, {"key", "sig", "code"}) || name.ends_with("signature")))
    return Naming::credential;
  if (name == "pass" ||
      is_among(name.substr(name.find_last_of("_-") + 1), {"auth", "pwd", "jwt", "bearer", "sas"}))
    return Naming::credential;
  std::erase_if(name, [](char c) { return c == '_' || c == '-'; });
  if (ends_with_any(
          name, {"token", "secret", "secrets", "password", "passwd", "passphrase", "authorization",
                 "credential", "credentials", "cookie", "apikeys", "connectionstring"}))
    return Naming::credential;
  if (!name.ends_with("key")) return Naming::plain;
  name.resize(name.size() - 3);
  if (ends_with_any(name, {"api",     "secret",   "access",  "subscription", "private",
                           "license", "licence",  "app",     "application",  "account",
                           "auth",    "client",   "master",  "admin",        "service",
                           "session", "consumer", "signing", "encryption",   "functions"}))
    return Naming::credential;
  return ends_with_any(name, {"cache", "idempotency", "routing", "partition", "sort", "public"})
             ? Naming::plain
             : Naming::some_key;
}

/// For a name that merely ends in "key", the value decides: `output_key=logits` holds a word, and a
/// credential does not.
bool is_credential(Naming naming, std::string_view value) {
  if (naming == Naming::plain || is_plain_setting(value)) return false;
  return naming == Naming::credential ||
         (value.size() >= 16 && value.find_first_of("0123456789") != std::string_view::npos);
}

/// Returns the value with which `text` starts: what its quotes hold, or all up to one of `ends`.
std::string_view leading_value(std::string_view text, std::string_view ends) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n["), text.size()));
  if (!text.starts_with('"') && !text.starts_with('\''))
    return trim(text.substr(0, text.find_first_of(ends)));
  std::size_t end = 1;
  while (end < text.size() && text[end] != text[0]) end += text[end] == '\\' ? 2U : 1U;
  return text.substr(1, end - 1);
}

bool starts_with_host(std::string_view text) {
  const std::string_view host = text.substr(0, text.find_first_of("/?#@"));
  return host == "localhost" || host.find_first_of(".:") != std::string_view::npos;
}

/// Tells whether the text after an '@' is a contender's keys, as in `URL@max_tokens=16`.
bool starts_with_assignment(std::string_view text) {
  const auto stop = text.find_first_of("=/?#@:");
  return stop != std::string_view::npos && text[stop] == '=';
}

/// Finds the password in what follows a URL's scheme. People paste one without escaping it, so it
/// may hold any character, and ends only at the '@' before the host.
std::string_view password_in(std::string_view url) {
  const auto colon = url.find_first_of(":/[");
  if (colon == std::string_view::npos || url[colon] != ':') return {};
  const std::string_view rest = url.substr(colon + 1);
  const auto after_digits = rest.find_first_not_of("0123456789");
  const bool may_be_port = after_digits > 0 && after_digits != std::string_view::npos &&
                           contains("/?#@", rest.substr(after_digits, 1));
  std::string_view password;
  for (auto at = rest.find('@'); at != std::string_view::npos; at = rest.find('@', at + 1)) {
    const bool host = starts_with_host(rest.substr(at + 1));
    if (starts_with_assignment(rest.substr(at + 1))) {
      if (may_be_port || !password.empty()) break;
    } else if (!may_be_port || at == after_digits || (host && !contains(rest.substr(0, at), "="))) {
      password = rest.substr(0, at);
      // A later '@' is in the path, unless a host follows that one too.
      const auto later = rest.find('@', at + 1);
      if (host && rest.find('/', at) < later &&
          (later == std::string_view::npos || !contains(rest.substr(later), ":")))
        break;
    }
  }
  return password;
}

/// Finds the password in the `user:password` that HTTP's Basic scheme sends as base64.
std::string basic_password(std::string_view encoded) {
  const std::vector<unsigned char> digits(encoded.begin(), encoded.end());
  std::vector<unsigned char> bytes(digits.size() + 1);
  if (EVP_DecodeBlock(bytes.data(), digits.data(), static_cast<int>(digits.size())) < 0) return {};
  const std::string pair(bytes.begin(), std::ranges::find(bytes, 0));
  return pair.substr(pair.find(':') + 1);
}

}  // namespace

void Secrets::scan_arguments(std::span<const std::string> arguments) {
  std::string_view previous;
  for (const std::string_view argument : arguments) {
    // Short flags may be joined, as in -qH.
    const auto letter = argument.find_first_not_of("qv", 1);
    const bool short_header =
        argument.starts_with('-') && letter != std::string_view::npos && argument[letter] == 'H';
    if (previous == "--header") scan_header(argument);
    if (argument.starts_with("--header=")) scan_header(argument.substr(9));
    if (short_header) scan_header(argument.substr(letter + 1));
    // These follow another tool's flag, or the start of a header that was typed without quotes.
    const bool announced =
        previous == "Bearer" || previous == "Basic" ||
        ((previous.starts_with("--") || previous.ends_with(':')) &&
         previous.find_first_of("= ") == std::string_view::npos &&
         naming_of(previous.substr(0, previous.find(':'))) == Naming::credential);
    if (announced && argument.size() >= distinctive_length && !argument.starts_with("--"))
      add(argument);
    previous = short_header && letter + 1 == argument.size() ? "--header" : argument;
    scan_keys(argument);
    scan_members(argument);
    scan_urls(argument);
  }
}

void Secrets::scan_keys(std::string_view argument) {
  for (auto at = argument.find('='); at != std::string_view::npos;
       at = argument.find('=', at + 1)) {
    const Naming naming = naming_of(argument.substr(0, at));
    if (naming == Naming::plain) continue;
    const auto mark = argument.find_last_of("?&@,", at);
    const bool in_query = mark < at && (argument[mark] == '?' || argument[mark] == '&');
    // --vary lists several values; a target's list ends at the next KEY=.
    for (std::size_t start = at + 1, end = 0; start <= argument.size(); start = end + 1) {
      const std::string_view value = leading_value(argument.substr(start), in_query ? ",&#" : ",");
      const auto offset = static_cast<std::size_t>(value.data() - argument.data());
      end = std::min(argument.find(',', value.empty() ? start : offset + value.size()),
                     argument.size());
      if (start > at + 1 && contains(value, "=") && !value.ends_with('=')) break;
      if (!is_credential(naming, value)) continue;
      add_with_token(value, Match::parts);
      // A contender's keys may follow its URL.
      if (const auto own = value.substr(0, value.rfind('@')); in_query && !is_plain_setting(own))
        add(own);
    }
  }
}

void Secrets::scan_members(std::string_view text) {
  const auto first = text.find_first_of("{\"'");
  for (auto at = text.find(':', first); at != std::string_view::npos; at = text.find(':', at + 1)) {
    std::string_view name = trim(text.substr(0, at));
    const bool quoted = name.ends_with('"') || name.ends_with('\'');
    name.remove_suffix(quoted ? 1 : 0);
    const Naming naming = quoted || text[first] == '{' ? naming_of(name) : Naming::plain;
    if (naming == Naming::plain) continue;
    const std::string_view value = leading_value(text.substr(at + 1), ",}]\n\"");
    if (!value.starts_with('{') && is_credential(naming, value))
      add_with_token(value, Match::parts);
  }
}

void Secrets::scan_header(std::string_view header) {
  const auto colon = header.find(':');
  const std::string name = lower(trim(header.substr(0, colon)));
  const std::string_view value = trim(header.substr(colon + 1));
  if (is_among(name, {"content-type", "accept", "user-agent", "host"})) return;
  // Any other header may be a credential, though a short word is one only under such a name.
  const bool suggestive = contains(name, "auth") || contains(name, "key") ||
                          contains(name, "cookie") || naming_of(name) == Naming::credential;
  if (suggestive ? is_plain_setting(value) : value.size() < distinctive_length) return;
  add_with_token(value, suggestive ? Match::parts : Match::whole);
  if (!contains(name, "cookie")) return;
  for (const std::string& cookie : split(value, ';')) {
    const std::string content = cookie.substr(cookie.find('=') + 1);
    if (content.size() >= distinctive_length) add(content);
  }
}

void Secrets::scan_urls(std::string_view argument) {
  for (auto at = argument.find("://"); at != std::string_view::npos;
       at = argument.find("://", at + 1)) {
    const std::string_view url = argument.substr(at + 3);
    const std::string_view password = password_in(url);
    add(password);
    // A token may stand in the user's place, with no password.
    const std::string_view user = url.substr(0, url.find_first_of(":/?#@"));
    const std::string_view next = url.substr(user.size());
    if (password.empty() && user.size() >= distinctive_length &&
        (next.starts_with(":@") ||
         (next.starts_with('@') && !starts_with_assignment(next.substr(1)))))
      add(user);
  }
  // `load` takes a URL without its scheme too.
  if (argument.starts_with("--")) argument.remove_prefix(argument.find('=') + 1);
  const std::string_view password = password_in(argument);
  const auto colon = argument.find(':');
  if (!password.empty() && !contains(argument, "://") && !contains(argument, " ") &&
      colon < argument.find('=') &&
      !starts_with_assignment(argument.substr(argument.find('@') + 1)) &&
      starts_with_host(argument.substr(colon + password.size() + 2)))
    add(password);
}

void Secrets::add_with_token(std::string_view value, Match match) {
  const std::string_view token = value.substr(value.rfind(' ') + 1);
  add(value, token.size() == value.size() ? match : Match::whole);
  if (token.size() >= 6) add(token, match);
  if (!lower(value).starts_with("basic ")) return;
  if (const std::string password = basic_password(token); !is_plain_setting(password))
    add(password);
}

}  // namespace infermeter
