#include "base/secrets.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include <openssl/evp.h>

#include "base/escapes.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

using Words = std::initializer_list<std::string_view>;

/// A piece of a secret that is shorter than this could be there by chance.
constexpr std::size_t telling_length = 8;

bool is_among(std::string_view word, Words words) { return std::ranges::count(words, word) > 0; }

bool ends_with_any(std::string_view text, Words endings) {
  return std::ranges::any_of(endings, [&](auto ending) { return text.ends_with(ending); });
}

/// `class_token=false` and `pad_token=0` are settings, not credentials.
bool is_plain_setting(std::string_view value) {
  return value.size() < 4 || is_among(lower(value), {"true", "false", "none", "null"});
}

/// What a field's name says of its value.
enum class Naming : std::uint8_t { plain, some_key, credential };

/// Judges the name with which `text` ends, however its words are joined.
Naming naming_of(std::string_view text) {
  constexpr std::size_t longest = 40;  // more than any name below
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

/// Of any other key, the value decides: `output_key=logits` holds a word, and a credential does
/// not.
bool is_credential(Naming naming, std::string_view value) {
  if (naming == Naming::plain || is_plain_setting(value)) return false;
  return naming == Naming::credential ||
         (value.size() >= 16 && value.find_first_of("0123456789") != std::string_view::npos);
}

/// The value with which `text` starts: what its quotes hold, or else all up to one of `ends`.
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

/// Whether the text after an '@' is a contender's keys, as in `URL@max_tokens=16`.
bool starts_with_assignment(std::string_view text) {
  const auto stop = text.find_first_of("=/?#@:");
  return stop != std::string_view::npos && text[stop] == '=';
}

/// The password in what follows a URL's scheme. People paste one without escaping it, so it may
/// hold any character, and ends only at the '@' before the host.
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
      // Only a path can follow a host, and an '@' in that is no part of the password.
      if (host && rest.find('/', at) < rest.find('@', at + 1)) break;
    }
  }
  return password;
}

/// The password in the `user:password` that HTTP's Basic scheme sends as base64.
std::string basic_password(std::string_view encoded) {
  const std::vector<unsigned char> digits(encoded.begin(), encoded.end());
  std::vector<unsigned char> bytes(digits.size() + 1);
  if (EVP_DecodeBlock(bytes.data(), digits.data(), static_cast<int>(digits.size())) < 0) return {};
  const std::string pair(bytes.begin(), std::ranges::find(bytes, 0));
  return pair.substr(pair.find(':') + 1);
}

using Stretch = std::pair<std::size_t, std::size_t>;

/// Adds the stretches of `text` that are `secret` or, with `parts`, a telling start or end of it.
void find_secret(std::string_view text, std::string_view secret, bool parts,
                 std::vector<Stretch>& found) {
  const std::string_view head = parts ? secret.substr(0, 4) : secret;
  for (auto at = text.find(head); at != std::string_view::npos;) {
    const auto length = static_cast<std::size_t>(
        std::ranges::mismatch(secret, text.substr(at)).in1 - secret.begin());
    const std::string_view next = text.substr(at + length);
    const bool tells = length >= std::min(secret.size(), telling_length) ||
                       next.starts_with("...") || next.starts_with("…");
    if (tells) found.emplace_back(at, at + length);
    at = text.find(head, at + (tells ? length : 1));
  }
  if (!parts || secret.size() <= telling_length) return;
  const std::string_view tail = secret.substr(secret.size() - telling_length);
  for (auto at = text.rfind(tail); at != std::string_view::npos; at = text.rfind(tail)) {
    text = text.substr(0, at + tail.size());
    const auto differs = std::mismatch(secret.rbegin(), secret.rend(), text.rbegin(), text.rend());
    const auto start = static_cast<std::size_t>(text.rend() - differs.second);
    found.emplace_back(start, text.size());
    text = text.substr(0, start);
  }
}

/// Widens a stretch that was cut inside a character of UTF-8.
Stretch whole_characters(std::string_view text, Stretch stretch) {
  const auto inside = [&](std::size_t at) {
    return at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80;
  };
  while (stretch.first > 0 && inside(stretch.first)) --stretch.first;
  while (inside(stretch.second)) ++stretch.second;
  return stretch;
}

}  // namespace

Secrets::Secrets(std::span<const std::string> arguments) {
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
    if (announced && argument.size() >= telling_length && !argument.starts_with("--"))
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
  const bool telling = contains(name, "auth") || contains(name, "key") ||
                       contains(name, "cookie") || naming_of(name) == Naming::credential;
  if (telling ? is_plain_setting(value) : value.size() < telling_length) return;
  add_with_token(value, telling ? Match::parts : Match::whole);
  if (!contains(name, "cookie")) return;
  for (const std::string& cookie : split(value, ';')) {
    const std::string content = cookie.substr(cookie.find('=') + 1);
    if (content.size() >= telling_length) add(content);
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
    if (password.empty() && user.size() >= telling_length &&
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

void Secrets::add(std::string_view secret) { add(secret, Match::parts); }

void Secrets::add(std::string_view secret, Match match) {
  if (secret.empty()) return;
  // Other paths and URLs start as this one does.
  if (secret.starts_with('/') || contains(secret, "://")) match = Match::whole;
  // It may have been typed with escapes, and a form spells a space as a plus.
  for (const std::string& form :
       {std::string(secret), undo_escapes(secret).text, replace_all(secret, " ", "+")})
    values_[form] = std::max(values_[form], match);
}

std::vector<std::vector<std::string>> Secrets::subsets_in(std::string_view text) const {
  constexpr std::size_t most_sets = 1024;
  std::vector<std::string> present;
  for (const auto& entry : values_) {
    if (contains(text, entry.first)) present.push_back(entry.first);
  }
  std::ranges::stable_sort(present, std::greater{}, &std::string::size);
  std::vector<std::vector<std::string>> sets(1);
  for (const std::string& secret : present) {
    const std::size_t without = sets.size();
    for (std::size_t i = 0; i < without && without < most_sets; ++i) {
      std::vector<std::string> with = sets[i];
      with.push_back(secret);
      sets.push_back(std::move(with));
    }
  }
  sets.push_back(std::move(present));
  return sets;
}

std::string Secrets::scrub(std::string text) const {
  if (values_.empty()) return text;
  // A reply may quote a URL inside JSON inside JSON.
  constexpr std::size_t deepest_escaping = 3;
  std::vector<Unescaped> levels;
  std::vector<Stretch> found;
  for (std::string_view view = text;;) {
    const std::size_t known = found.size();
    for (const auto& [secret, match] : values_)
      find_secret(view, secret, match == Match::parts, found);
    for (Stretch& stretch : std::span(found).subspan(known)) {
      stretch = whole_characters(view, stretch);
      for (auto level = levels.rbegin(); level != levels.rend(); ++level)
        stretch = {level->origins[stretch.first], level->origins[stretch.second]};
    }
    if (levels.size() == deepest_escaping || view.find_first_of("\\%&") == std::string_view::npos)
      break;
    Unescaped next = undo_escapes(view);
    view = levels.emplace_back(std::move(next)).text;
  }
  std::ranges::sort(found);
  std::string masked;
  std::size_t done = 0;
  for (const auto& [start, end] : found) {
    if (start >= done) masked.append(text, done, start - done).append("***");
    done = std::max(done, end);
  }
  return found.empty() ? std::move(text) : masked + text.substr(done);
}

}  // namespace infermeter
