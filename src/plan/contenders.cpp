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
struct Variant {
  std::string target;
  Settings settings;
  std::vector<std::string> labels;
  std::set<std::string> past_first;  ///< These varied keys are past their first value.
  std::set<std::string> varied;
};

bool is_key_character(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
}

bool starts_with_key(std::string_view text) {
  const std::string_view key = text.substr(0, text.find('='));
  return !key.empty() && key.size() < text.size() && std::ranges::all_of(key, is_key_character);
}

std::pair<std::string, std::string> split_assignment(std::string_view text,
                                                     const std::string& flag) {
  if (!starts_with_key(text)) {
    // The rest is not quoted, since it may be a credential.
    const std::string key(text.begin(), std::ranges::find_if_not(text, is_key_character));
    if (key.empty())
      reject_at({flag}, "{}: expected KEY=VALUE, but an item does not start with a key", flag);
    reject_at({flag, key}, "{}: expected KEY=VALUE, but no '=' follows '{}'", flag, key);
  }
  const auto equals = text.find('=');
  return {std::string(text.substr(0, equals)), std::string(trim(text.substr(equals + 1)))};
}

Settings parse_settings(std::string_view text, const std::string& flag) {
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
  reject_at({.value = name}, "unknown key '{}' for {}; {}", name, subject,
            suggest(name, std::vector(names.begin(), names.end())));
}

std::string checked_value(const Key& key, const std::string& name, const std::string& value) {
  if (key.type == Key::Type::text) return value;
  if (key.type == Key::Type::count) return std::to_string(parse_count(value, name));
  std::string word = lower(value);
  if (key.type == Key::Type::toggle) {
    if (word == "on" || word == "true" || word == "1") return "on";
    if (word == "off" || word == "false" || word == "0") return "off";
    reject_value(name, value, "is neither on nor off");
  }
  if (std::ranges::count(key.choices, word) == 0) reject_choice(name, value, key.choices);
  return word;
}

std::vector<Varied> parse_varied(const std::vector<std::string>& flags) {
  std::vector<Varied> varied;
  for (const std::string& flag : flags) {
    const auto [key, list] = split_assignment(flag, "--vary");
    if (std::ranges::find(varied, key, &Varied::key) != varied.end())
      reject_at({"--vary"}, "--vary names '{}' twice; list all its values in one flag", key);
    varied.push_back({key, split_list(list)});
    if (std::ranges::count(varied.back().values, "") > 0)
      reject_at({"--vary"}, "--vary {}: a value is empty", flag);
  }
  return varied;
}

std::string label(const std::string& key, const std::string& value) {
  return key == "backend" ? value : fmt::format("{}={}", key, value);
}

/// Tells whether `value` is a choice for another target, but not for the one that `key` belongs to.
bool is_for_others(const Key& key, const std::string& value, const std::vector<Key>& all_keys) {
  const auto offers = [&](const Key& one) {
    return one.name == key.name && std::ranges::count(one.choices, lower(value)) > 0;
  };
  return key.type == Key::Type::choice && !offers(key) && std::ranges::any_of(all_keys, offers);
}

/// Takes from each variant the keys that its backend lacks, and drops the twins that this leaves.
void collapse(std::vector<Variant>& variants, const std::vector<Key>& keys) {
  const Key* backends = find_key(keys, "backend");
  if (backends == nullptr || backends->choices.empty()) return;
  std::vector<Variant> kept;
  for (Variant& variant : variants) {
    const std::string backend = setting(variant.settings, "backend", backends->choices[0]);
    bool twin = false;
    std::erase_if(variant.settings, [&](const auto& entry) {
      if (key_applies(keys, entry.first, backend)) return false;
      twin = twin || variant.past_first.contains(entry.first);
      std::erase_if(variant.labels,
                    [&](auto& word) { return word.starts_with(entry.first + "="); });
      return true;
    });
    if (!twin) kept.push_back(std::move(variant));
  }
  variants = std::move(kept);
}

void require_used(const std::string& name, const std::vector<Variant>& variants, const Key& key) {
  if (std::ranges::any_of(variants, [&](auto& variant) { return variant.settings.contains(name); }))
    return;
  reject_at({.value = name}, "key '{}' applies to no contender: it needs backend={}", name,
            join(key.backends, " or "));
}

std::vector<Variant> expand_target(const Target& target, const std::vector<Key>& keys,
                                   const std::vector<Key>& all_keys, const Settings& common,
                                   const std::vector<Varied>& varied) {
  Variant base{target.name};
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
  std::vector<Variant> variants{base};
  for (auto [name, values] : varied) {
    const Key* key = find_key(keys, name);
    if (key == nullptr || target.settings.contains(name)) continue;
    std::erase_if(values, [&](auto& value) { return is_for_others(*key, value, all_keys); });
    if (values.empty()) continue;
    if (variants.size() * values.size() > limits::contenders)
      reject_at({"--vary"}, "--vary makes more than {} contenders", limits::contenders);
    std::vector<Variant> product;
    for (const Variant& variant : variants) {
      for (const std::string& value : values) {
        product.push_back(variant);
        product.back().settings[name] = checked_value(*key, name, value);
        product.back().labels.push_back(label(name, value));
        product.back().varied.insert(name);
        if (&value != values.data()) product.back().past_first.insert(name);
      }
    }
    variants = std::move(product);
  }
  collapse(variants, keys);
  for (const auto& entry : target.settings)
    require_used(entry.first, variants, *find_key(keys, entry.first));
  return variants;
}

std::vector<ContenderPlan> name_contenders(const std::vector<Variant>& variants,
                                           const Secrets& secrets) {
  const auto shared_by_all = [&](const std::string& word) {
    return std::ranges::all_of(variants,
                               [&](auto& d) { return std::ranges::count(d.labels, word) > 0; });
  };
  std::map<std::string, std::set<std::string>> targets_by_short_name;
  for (const Variant& variant : variants) {
    targets_by_short_name[short_name(variant.target)].insert(variant.target);
  }
  std::vector<ContenderPlan> contenders;
  std::map<std::string, int> uses;
  std::map<std::string, int> unmasked_uses;
  const auto numbered = [](std::string name, std::map<std::string, int>& counts) {
    while (++counts[name] > 1) name += fmt::format(" #{}", counts[name]);
    return name;
  };
  for (const Variant& variant : variants) {
    const std::string brief = short_name(variant.target);
    const bool ambiguous = targets_by_short_name[brief].size() > 1;
    std::vector<std::string> words = variant.labels;
    std::erase_if(words, shared_by_all);
    if (words.empty() || ambiguous || targets_by_short_name.size() > 1) {
      words.insert(words.begin(), ambiguous ? variant.target : brief);
    }
    const std::string name = join(words, " ");
    contenders.push_back({numbered(secrets.scrub(name), uses), variant.target, variant.settings,
                          variant.varied, numbered(name, unmasked_uses)});
  }
  return contenders;
}

}  // namespace

bool key_applies(const std::vector<Key>& keys, const std::string& name,
                 const std::string& backend) {
  const Key* key = find_key(keys, name);
  return key != nullptr &&
         (key->backends.empty() || std::ranges::count(key->backends, backend) > 0);
}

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
  if (contains(target, "://") || target.starts_with("timm:") || target.starts_with("open_clip:") ||
      (target.starts_with("hf:") && std::ranges::count(target, '/') < 2))
    return std::string(target);
  while (target.size() > 1 && target.ends_with('/')) target.remove_suffix(1);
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
    std::vector<Key> keys = blaming({.value = target.name}, [&] { return keys_of(target.name); });
    all_keys.insert(all_keys.end(), keys.begin(), keys.end());
    targets.emplace_back(std::move(target), std::move(keys));
  }
  std::vector<Variant> variants;
  for (const auto& [target, keys] : targets) {
    std::ranges::move(expand_target(target, keys, all_keys, common, varied),
                      std::back_inserter(variants));
    if (variants.size() > limits::contenders) reject("more than {} contenders", limits::contenders);
  }

  const auto require_known = [&](const std::string& name) {
    const Key* key = find_key(all_keys, name);
    if (key == nullptr)
      reject_key(name, all_keys, flags.targets.size() == 1 ? "this target" : "these targets");
    require_used(name, variants, *key);
  };
  for (const auto& entry : common) require_known(entry.first);
  for (const Varied& entry : varied) require_known(entry.key);
  std::vector<std::string> typed = flags.targets;
  typed.insert(typed.end(), flags.vary.begin(), flags.vary.end());
  typed.insert(typed.end(), flags.set.begin(), flags.set.end());
  return name_contenders(variants, Secrets(typed));
}

}  // namespace infermeter
