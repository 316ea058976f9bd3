#include "base/secrets.hpp"

#include <algorithm>

#include "base/escapes.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

using ByteRange = std::pair<std::size_t, std::size_t>;

/// Adds the ranges of `text` that are `secret` or, with `parts`, a distinctive start or end of it.
void find_secret(std::string_view text, std::string_view secret, bool parts,
                 std::vector<ByteRange>& found) {
  const std::string_view head = parts ? secret.substr(0, 4) : secret;
  for (auto at = text.find(head); at != std::string_view::npos;) {
    const auto length = static_cast<std::size_t>(
        std::ranges::mismatch(secret, text.substr(at)).in1 - secret.begin());
    const std::string_view next = text.substr(at + length);
    const bool distinctive = length >= std::min(secret.size(), Secrets::distinctive_length) ||
                             next.starts_with("...") || next.starts_with("…");
    if (distinctive) found.emplace_back(at, at + length);
    at = text.find(head, at + (distinctive ? length : 1));
  }
  if (!parts || secret.size() <= Secrets::distinctive_length) return;
  const std::string_view tail = secret.substr(secret.size() - Secrets::distinctive_length);
  for (auto at = text.rfind(tail); at != std::string_view::npos; at = text.rfind(tail)) {
    text = text.substr(0, at + tail.size());
    const auto differs = std::mismatch(secret.rbegin(), secret.rend(), text.rbegin(), text.rend());
    const auto start = static_cast<std::size_t>(text.rend() - differs.second);
    found.emplace_back(start, text.size());
    text = text.substr(0, start);
  }
}

/// Widens a range that was cut inside a character of UTF-8.
ByteRange whole_characters(std::string_view text, ByteRange range) {
  const auto inside = [&](std::size_t at) {
    return at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80;
  };
  while (range.first > 0 && inside(range.first)) --range.first;
  while (inside(range.second)) ++range.second;
  return range;
}

}  // namespace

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
  std::vector<ByteRange> found;
  for (std::string_view view = text;;) {
    const std::size_t known = found.size();
    for (const auto& [secret, match] : values_)
      find_secret(view, secret, match == Match::parts, found);
    for (ByteRange& range : std::span(found).subspan(known)) {
      range = whole_characters(view, range);
      for (auto level = levels.rbegin(); level != levels.rend(); ++level)
        range = {level->origins[range.first], level->origins[range.second]};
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
