#include "plan/contenders.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

struct Varied {
  std::string key;
  std::vector<std::string> values;
};

/// A contender before it has a name. `labels` are the settings that tell it from its siblings.
struct Draft {
  std::string target;
  Settings settings;
  std::vector<std::string> labels;
  std::set<std::string> moved_on;  ///< The varied keys that are past their first value.
  std::set<std::string> varied;
};

bool is_key_character(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
}

bool starts_with_key(std::string_view text) {
  const std::string_view key = text.substr(0, text.find('='));
  return !key.empty() && key.size() < text.size() && std::ranges::all_of(key, is_key_character);
}

std::pair<std::string, std::string> split_assignment(std::string_view text, std::string_view flag) {
  if (!starts_with_key(text)) {
    // The rest is not quoted, since it may be a credential.
    const std::string_view key(text.begin(), std::ranges::find_if_not(text, is_key_character));
    if (key.empty()) reject("{}: expected KEY=VALUE, but an item does not start with a key", flag);
    reject("{}: expected KEY=VALUE, but no '=' follows '{}'", flag, key);
  }
  const auto equals = text.find('=');
  return {std::string(text.substr(0, equals)), std::string(trim(text.substr(equals + 1)))};
}

Settings parse_settings(std::string_view text, std::string_view flag) {
  Settings settings;
  for (const std::string& item : split_list(text)) {
    auto [key, value] = split_assignment(item, flag);
    settings[key] = value;
  }
  return settings;
}

const Key* find_key(const std::vector<Key>& keys, const std::string& name) {
  const auto found = std::ranges::find_if(keys, [&](const Key& key) {
    return key.name.ends_with('.') ? name.starts_with(key.name) && name != key.name
                                   : name == key.name || key.name == "*";
  });
  return found == keys.end() ? nullptr : &*found;
}

[[noreturn]] void reject_key(const std::string& name, const std::vector<Key>& keys,
                             std::string_view subject) {
  std::set<std::string> names;
  const auto dot = name.find('.');
  for (const Key& key : keys) {
    const std::string member = dot == std::string::npos ? "NAME" : name.substr(dot + 1);
    names.insert(key.name.ends_with('.') ? key.name + member : key.name);
  }
  reject("unknown key '{}' for {}; {}", name, subject,
         suggest(name, std::vector(names.begin(), names.end())));
}

std::string checked_value(const Key& key, const std::string& name, const std::string& value) {
  if (key.type == Key::Type::text) return value;
  if (key.type == Key::Type::count) return std::to_string(parse_count(value, name));
  std::string word = lower(value);
  if (key.type == Key::Type::toggle) {
    if (word == "on" || word == "true" || word == "1") return "on";
    if (word == "off" || word == "false" || word == "0") return "off";
    reject("{}: '{}' is neither on nor off", name, value);
  }
  if (std::ranges::find(key.choices, word) == key.choices.end()) {
    reject("{}: unknown value '{}'; {}", name, value, suggest(value, key.choices));
  }
  return word;
}

std::vector<Varied> parse_varied(const std::vector<std::string>& flags) {
  std::vector<Varied> varied;
  for (const std::string& flag : flags) {
    const auto [key, list] = split_assignment(flag, "--vary");
    if (std::ranges::find(varied, key, &Varied::key) != varied.end()) {
      reject("--vary names '{}' twice; list all its values in one flag", key);
    }
    varied.push_back({key, split_list(list)});
    if (std::ranges::count(varied.back().values, "") > 0) {
      reject("--vary {}: a value is empty", flag);
    }
  }
  return varied;
}

std::string label(const std::string& key, const std::string& value) {
  return key == "backend" ? value : fmt::format("{}={}", key, value);
}

/// Whether `value` is a choice for another target, but not for the one that `key` belongs to.
bool is_for_others(const Key& key, const std::string& value, const std::vector<Key>& all_keys) {
  const auto offers = [&](const Key& one) {
    return one.name == key.name && std::ranges::count(one.choices, lower(value)) > 0;
  };
  return key.type == Key::Type::choice && !offers(key) && std::ranges::any_of(all_keys, offers);
}

/// Takes from each draft the keys that its backend lacks, and drops the twins that this leaves.
void collapse(std::vector<Draft>& drafts, const std::vector<Key>& keys) {
  const Key* backends = find_key(keys, "backend");
  if (backends == nullptr || backends->choices.empty()) return;
  std::vector<Draft> kept;
  for (Draft& draft : drafts) {
    const std::string backend = setting(draft.settings, "backend", backends->choices[0]);
    bool twin = false;
    std::erase_if(draft.settings, [&](const auto& entry) {
      const std::vector<std::string>& users = find_key(keys, entry.first)->backends;
      if (users.empty() || std::ranges::count(users, backend) > 0) return false;
      twin = twin || draft.moved_on.contains(entry.first);
      std::erase_if(draft.labels, [&](auto& word) { return word.starts_with(entry.first + "="); });
      return true;
    });
    if (!twin) kept.push_back(std::move(draft));
  }
  drafts = std::move(kept);
}

void require_used(const std::string& name, const std::vector<Draft>& drafts, const Key& key) {
  if (std::ranges::any_of(drafts, [&](auto& draft) { return draft.settings.contains(name); }))
    return;
  reject("key '{}' applies to no contender: it needs backend={}", name, join(key.backends, " or "));
}

std::vector<Draft> expand_target(const Target& target, const std::vector<Key>& keys,
                                 const std::vector<Key>& all_keys, const Settings& common,
                                 const std::vector<Varied>& varied) {
  Draft base{target.name};
  for (const auto& [name, value] : common) {
    const Key* key = find_key(keys, name);
    if (key != nullptr && !is_for_others(*key, value, all_keys))
      base.settings[name] = checked_value(*key, name, value);
  }
  for (const auto& [name, value] : target.settings) {
    const Key* key = find_key(keys, name);
    if (key == nullptr) reject_key(name, keys, target.name);
    base.settings[name] = checked_value(*key, name, value);
    base.labels.push_back(label(name, value));
  }
  std::vector<Draft> drafts{base};
  for (auto [name, values] : varied) {
    const Key* key = find_key(keys, name);
    if (key == nullptr || target.settings.contains(name)) continue;
    std::erase_if(values, [&](auto& value) { return is_for_others(*key, value, all_keys); });
    if (values.empty()) continue;
    if (drafts.size() * values.size() > limits::contenders) {
      reject("--vary makes more than {} contenders", limits::contenders);
    }
    std::vector<Draft> product;
    for (const Draft& draft : drafts) {
      for (const std::string& value : values) {
        product.push_back(draft);
        product.back().settings[name] = checked_value(*key, name, value);
        product.back().labels.push_back(label(name, value));
        product.back().varied.insert(name);
        if (&value != values.data()) product.back().moved_on.insert(name);
      }
    }
    drafts = std::move(product);
  }
  collapse(drafts, keys);
  for (const auto& entry : target.settings)
    require_used(entry.first, drafts, *find_key(keys, entry.first));
  return drafts;
}

std::vector<ContenderPlan> name_drafts(const std::vector<Draft>& drafts, const Secrets& secrets) {
  const auto shared_by_all = [&](const std::string& word) {
    return std::ranges::all_of(drafts,
                               [&](auto& d) { return std::ranges::count(d.labels, word) > 0; });
  };
  std::map<std::string, std::set<std::string>> targets_by_short_name;
  for (const Draft& draft : drafts) {
    targets_by_short_name[short_name(draft.target)].insert(draft.target);
  }
  std::vector<ContenderPlan> contenders;
  std::map<std::string, int> uses;
  std::map<std::string, int> unmasked_uses;
  for (const Draft& draft : drafts) {
    const std::string brief = short_name(draft.target);
    const bool ambiguous = targets_by_short_name[brief].size() > 1;
    std::vector<std::string> words = draft.labels;
    std::erase_if(words, shared_by_all);
    if (words.empty() || ambiguous || targets_by_short_name.size() > 1) {
      words.insert(words.begin(), ambiguous ? draft.target : brief);
    }
    std::string name = secrets.scrub(join(words, " "));
    while (++uses[name] > 1) name += fmt::format(" #{}", uses[name]);
    std::string unmasked = join(words, " ");
    while (++unmasked_uses[unmasked] > 1) unmasked += fmt::format(" #{}", unmasked_uses[unmasked]);
    contenders.push_back({name, draft.target, draft.settings, draft.varied, unmasked});
  }
  return contenders;
}

}  // namespace

Target parse_target(std::string_view text, const NamesFile& names_file) {
  const auto is_file = [&](std::size_t end) {
    return names_file && names_file(std::string(text.substr(0, end)));
  };
  std::vector<std::size_t> marks;
  for (auto at = text.rfind('@'); at != std::string_view::npos && at > 0;
       at = text.rfind('@', at - 1)) {
    if (starts_with_key(text.substr(at + 1))) marks.push_back(at);
  }
  if (marks.empty() || is_file(text.size())) return {std::string(text), {}};
  const auto after_file = std::ranges::find_if(marks, is_file);
  const std::size_t at = after_file != marks.end() ? *after_file : marks[0];
  const std::string name(text.substr(0, at));
  return {name, parse_settings(text.substr(at + 1), name)};
}

std::string short_name(std::string_view target) {
  if (contains(target, "://") || target.starts_with("timm:") || target.starts_with("open_clip:"))
    return std::string(target);
  return std::string(target.substr(target.rfind('/') + 1));
}

std::vector<ContenderPlan> expand_contenders(const ContenderFlags& flags, const KeysOf& keys_of) {
  Settings common;
  for (const std::string& flag : flags.set) {
    for (const auto& [key, value] : parse_settings(flag, "--set")) common[key] = value;
  }
  const std::vector<Varied> varied = parse_varied(flags.vary);

  std::vector<std::pair<Target, std::vector<Key>>> targets;
  std::vector<Key> all_keys;
  for (const std::string& text : flags.targets) {
    Target target = parse_target(text, flags.names_file);
    std::vector<Key> keys = keys_of(target.name);
    all_keys.insert(all_keys.end(), keys.begin(), keys.end());
    targets.emplace_back(std::move(target), std::move(keys));
  }
  std::vector<Draft> drafts;
  for (const auto& [target, keys] : targets) {
    std::ranges::move(expand_target(target, keys, all_keys, common, varied),
                      std::back_inserter(drafts));
    if (drafts.size() > limits::contenders) reject("more than {} contenders", limits::contenders);
  }

  const auto require_known = [&](const std::string& name) {
    const Key* key = find_key(all_keys, name);
    if (key == nullptr)
      reject_key(name, all_keys, flags.targets.size() == 1 ? "this target" : "these targets");
    require_used(name, drafts, *key);
  };
  for (const auto& entry : common) require_known(entry.first);
  for (const Varied& entry : varied) require_known(entry.key);
  std::vector<std::string> typed = flags.targets;
  typed.insert(typed.end(), flags.vary.begin(), flags.vary.end());
  typed.insert(typed.end(), flags.set.begin(), flags.set.end());
  return name_drafts(drafts, Secrets(typed));
}

}  // namespace infermeter
