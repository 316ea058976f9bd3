#include "base/text.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/ranges.h>

#include "base/error.hpp"

namespace infermeter {
namespace {

/// Counts the edits between two words, where swapping neighbours counts as one (Damerau, 1964).
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        table[i][j] = i + j;
        continue;
      }
      table[i][j] = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                              table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0U : 1U)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        table[i][j] = std::min(table[i][j], table[i - 2][j - 2] + 1);
      }
    }
  }
  return table[a.size()][b.size()];
}

/// A quote opens a string only where a value can start, so that "it's" needs no escaping.
bool opens_quote(std::string_view text, std::size_t at) {
  if (text[at] != '"' && text[at] != '\'') return false;
  return at == 0 || contains("=,:([{ ", text.substr(at - 1, 1));
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blank = " \t\r\n";
  const auto first = text.find_first_not_of(blank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blank) - first + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool has_extension(std::string_view path, std::string_view extension) {
  return lower(path).ends_with(extension);
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string replace_all(std::string_view text, std::string_view part, std::string_view with) {
  std::string result;
  for (auto at = text.find(part); !part.empty() && at != std::string_view::npos;
       at = text.find(part)) {
    result.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + part.size());
  }
  return result.append(text);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (;;) {
    const auto end = text.find(separator);
    parts.emplace_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> parts;
  std::size_t start = 0;
  int depth = 0;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote != 0) {
      if (c == '\\') ++i;
      if (c == quote) quote = 0;
    } else if (opens_quote(text, i)) {
      quote = c;
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == ')' || c == ']' || c == '}') {
      depth = std::max(0, depth - 1);
    } else if (c == ',' && depth == 0) {
      parts.emplace_back(trim(text.substr(start, i - start)));
      start = i + 1;
    }
  }
  if (quote != 0 || depth > 0) {
    const char* open = quote != 0 ? "quote" : "bracket";
    // A key's value is not quoted, since it may hold a credential.
    const auto equals = text.find('=', start);
    const bool keyed = equals != std::string_view::npos;
    const std::string shown(keyed ? trim(text.substr(start, equals - start)) : text);
    reject_at({.value = shown}, "{}'{}' has an unclosed {}", keyed ? "the value of " : "", shown,
              open);
  }
  parts.emplace_back(trim(text.substr(start)));
  return parts;
}

std::string_view unquote(std::string_view text) {
  const bool quoted = text.size() >= 2 && opens_quote(text, 0) && text.back() == text.front();
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates) {
  const std::string typed = lower(word.substr(0, 64));
  std::optional<std::string> best;
  std::size_t best_distance = std::max<std::size_t>(2, typed.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const std::string known = lower(candidate);
    std::size_t distance = edit_distance(typed, known);
    if (typed.size() >= 3 && (contains(known, typed) || contains(typed, known))) {
      distance = std::min<std::size_t>(distance, 2);
    }
    if (distance < best_distance && distance < known.size()) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggest(std::string_view word, std::span<const std::string> candidates) {
  const std::string all = join(candidates, ", ");
  if (const auto near = nearest(word, candidates)) {
    return fmt::format("did you mean '{}'? Choose from: {}", *near, all);
  }
  return "choose from: " + all;
}

void reject_choice(std::string_view what, std::string_view text,
                   std::span<const std::string> choices) {
  reject_at({std::string(what), std::string(text)}, "{}: unknown value '{}'; {}", what, text,
            suggest(text, choices));
}

}  // namespace infermeter
