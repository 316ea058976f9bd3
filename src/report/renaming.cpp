#include "report/renaming.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

constexpr std::size_t widest_short_name = 24;
constexpr std::size_t least_shared_ends = 6;
constexpr std::size_t least_shared_middle = 12;

/// Tells whether the character at `at` parts two words. A key stays with its value, and a number
/// with its sign.
bool parts_words(std::string_view name, std::size_t at) {
  if (name[at] == '-' && at > 0 && name[at - 1] == '=') return false;
  return std::string_view(" /-_:@,").find(name[at]) != std::string_view::npos;
}

/// Cuts from the names the whole words that all start with, and returns those.
std::string_view cut_shared_start(std::vector<std::string_view>& names) {
  const std::string_view first = names[0];
  std::size_t shared = 0;
  for (std::size_t at = 0; at < first.size(); ++at) {
    const auto has_it = [&](auto name) { return at + 1 < name.size() && name[at] == first[at]; };
    if (!std::ranges::all_of(names, has_it)) break;
    if (parts_words(first, at)) shared = at + 1;
  }
  for (std::string_view& name : names) name.remove_prefix(shared);
  return first.substr(0, shared);
}

/// Cuts from the names the whole words or the extension that all end with, and returns that.
std::string_view cut_shared_end(std::vector<std::string_view>& names) {
  const std::string_view first = names[0];
  std::size_t shared = 0;
  for (std::size_t size = 1; size < first.size(); ++size) {
    const std::size_t at = first.size() - size;
    const auto has_it = [&](auto name) {
      return size < name.size() && name[name.size() - size] == first[at];
    };
    if (!std::ranges::all_of(names, has_it)) break;
    const bool extension = first[at] == '.' && size > 1 && first[at + 1] > '9';
    if (extension || parts_words(first, at)) shared = size;
  }
  for (std::string_view& name : names) name.remove_suffix(shared);
  return first.substr(first.size() - shared);
}

/// Returns the longest run of words, with the marks on both sides, that is in all names.
std::string_view find_shared_middle(const std::vector<std::string_view>& names) {
  const std::string_view first = names[0];
  std::vector<std::size_t> marks;
  for (std::size_t at = 0; at < first.size(); ++at) {
    if (parts_words(first, at)) marks.push_back(at);
  }
  std::string_view longest;
  for (std::size_t from = 0, to = 1; to < marks.size(); ++to) {
    const std::string_view run = first.substr(marks[from], marks[to] - marks[from] + 1);
    if (!std::ranges::all_of(names, [&](auto name) { return contains(name, run); })) {
      ++from;
    } else if (run.size() > longest.size()) {
      longest = run;
    }
  }
  return longest.size() >= least_shared_middle ? longest : std::string_view();
}

}  // namespace

void gather_names(const CaseResult& one, std::vector<std::string>& names) {
  for (const ContenderResult& row : one.contenders) {
    if (std::ranges::find(names, row.name) == names.end()) names.push_back(row.name);
  }
}

void rename_contenders(CaseResult& one, const std::map<std::string, std::string>& renamed) {
  const auto change = [&](std::string& name) {
    if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
  };
  const auto gloss = [&](std::string& message) {
    std::vector<std::string> pairs;
    for (const ContenderResult& row : one.contenders) {
      const auto found = renamed.find(row.name);
      if (found != renamed.end() && found->second != row.name && contains(message, row.name))
        pairs.push_back(fmt::format("{} is now {}", row.name, found->second));
    }
    if (!pairs.empty()) message += fmt::format(" ({})", join(pairs, ", "));
  };
  for (Warning& warning : one.warnings) gloss(warning.message);
  if (one.gates) {
    for (GateResult& gate : *one.gates) {
      gloss(gate.message);
      change(gate.contender);
    }
  }
  for (ContenderResult& row : one.contenders) change(row.name);
  for (Comparison& comparison : one.comparisons) {
    change(comparison.baseline);
    change(comparison.contender);
  }
}

std::optional<ShortNames> shorten_names(std::span<const std::string> names) {
  const auto is_long = [](auto& name) {
    return display_width(printable(name)) > widest_short_name;
  };
  if (names.size() < 2 || std::ranges::none_of(names, is_long)) return std::nullopt;
  std::vector<std::string_view> rests(names.begin(), names.end());
  const std::string_view start = cut_shared_start(rests);
  const std::string_view end = cut_shared_end(rests);
  const std::string_view middle = find_shared_middle(rests);
  if (middle.empty() && start.size() + end.size() < least_shared_ends) return std::nullopt;

  ShortNames shortened;
  std::set<std::string> seen;
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::string name(rests[i]);
    if (!middle.empty()) name.replace(name.find(middle), middle.size(), "...");
    if (trim(name).empty() || !seen.emplace(trim(name)).second) return std::nullopt;
    shortened.by_full_name[names[i]] = std::move(name);
  }
  std::vector<std::string> parts;
  if (!start.empty() || !end.empty())
    parts.push_back(fmt::format("NAME stands for '{}NAME{}'", start, end));
  if (!middle.empty()) parts.push_back(fmt::format("'...' stands for '{}'", middle));
  shortened.legend = fmt::format("Names are shortened: {}.", join(parts, ", and "));
  return shortened;
}

}  // namespace infermeter
