#include "app/suite/entries.hpp"

#include <glob.h>

#include <algorithm>
#include <memory>

#include "app/resolution.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "compat/flags.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

bool names_output(const std::string& flag) {
  return flag == "--output" || flag == cost_log_flag().long_name();
}

/// Returns a command's flags by the keys that name them in a suite.
std::map<std::string, Flag> flags_by_key(const SuiteCommand& command) {
  std::map<std::string, Flag> flags;
  for (const Flag& flag : command.flags) {
    const std::string name = flag.long_name();
    // These belong to the suite as a whole.
    if (names_output(name) || name == "--quiet" || name == "--verbose" || name == "--resume")
      continue;
    if (name.starts_with("--")) {
      flags[name.substr(2)] = flag;
    } else {
      flags[lower(name)] = flags[lower(name) + "s"] = flag;
    }
  }
  return flags;
}

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
  if (::glob(pattern.c_str(), 0, nullptr, &found) != 0) return {};
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

/// A pattern may be followed by keys: `engines/*.engine@cuda_graph=on`.
std::vector<std::string> expand_glob(const std::string& target) {
  const std::string pattern = parse_target(target, [](const std::string& name) {
                                return names_model_file(name) || !files_matching(name).empty();
                              }).name;
  if (pattern.find_first_of("*?[") == std::string::npos || names_model_file(pattern))
    return {target};
  std::vector<std::string> targets = files_matching(pattern);
  if (targets.empty()) reject("no file matches '{}'", pattern);
  for (std::string& file : targets) file += target.substr(pattern.size());
  return targets;
}

void set_field(SuiteEntry& entry, const Flag& flag, const SuiteField& field) {
  const std::string name = flag.long_name();
  const bool is_switch = flag.is_switch();
  if (is_switch && field.form != SuiteField::Form::boolean)
    reject("'{}' takes true or false", field.key);
  if (!is_switch && field.form == SuiteField::Form::boolean)
    reject("'{}' takes a value, not true or false", field.key);
  if (field.values.size() > 1 && !flag.repeatable)
    reject("'{}' takes one value, not a list", field.key);
  if (name == "--image-size" && field.form == SuiteField::Form::integers &&
      field.values.size() == 2)
    reject(R"(write image-size = "{0}x{1}" for one size, or "{0},{1}" for two squares)",
           field.values[0], field.values[1]);
  entry.flag_lines[name] = field.line;
  auto& values = entry.arguments.values[name];
  if (name != "--set" && name != "--assert") values.clear();  // Those two add to the defaults.
  for (const std::string& value : field.values)
    std::ranges::copy(name == "TARGET" ? expand_glob(value) : std::vector{value},
                      std::back_inserter(values));
  if (values.empty() || (is_switch && values[0] == "false")) entry.arguments.values.erase(name);
}

std::vector<std::string> command_line_of(const SuiteEntry& entry, const SuiteCommand& command) {
  std::vector<std::string> words{"infermeter", entry.command};
  for (const Flag& flag : command.flags) {
    for (const std::string& value : entry.arguments.all(flag.long_name())) {
      if (!flag.is_positional()) words.push_back(flag.long_name());
      if (!flag.is_switch()) words.push_back(value);
    }
  }
  return words;
}

class EntryReader {
 public:
  EntryReader(const SuiteFile& suite, const std::string& path, const SuiteCommands& commands,
              const Arguments& overrides)
      : suite_(suite), path_(path), commands_(commands), overrides_(overrides) {
    for (const auto& [name, command] : commands) keys_[name] = flags_by_key(command);
  }

  std::vector<SuiteEntry> read() {
    for (const SuiteField& field : suite_.defaults) {
      if (std::ranges::none_of(keys_, [&](auto& keys) { return keys.second.contains(field.key); }))
        at(field.line, [&] { refuse_key(field.key, suite_.entries[0].command); });
    }
    for (const SuiteTable& table : suite_.entries) read_table(table);
    return std::move(entries_);
  }

 private:
  template <class Step>
  void at(std::size_t line, Step step) const {
    try {
      step();
    } catch (const Error& error) {
      reject("{}, line {}: {}", path_, line, error.what());
    }
  }

  [[noreturn]] void refuse_key(const std::string& key, const std::string& command) const {
    if (names_output("--" + key))
      reject("a suite has one result; put output = \"FILE\" at the top of the file");
    std::vector<std::string> keys{"name", "separately"};
    for (const auto& flag : keys_.at(command)) keys.push_back(flag.first);
    const auto near = nearest(key, keys);
    reject("{} has no '{}'; {}", command, key,
           near ? fmt::format("did you mean '{}'?", *near)
                : fmt::format("see infermeter {} --help", command));
  }

  void read_table(const SuiteTable& table) {
    const auto& flags = keys_.at(table.command);
    SuiteEntry entry{{}, table.command, table.line};
    for (const SuiteField& field : suite_.defaults) {
      if (flags.contains(field.key) && !flags.at(field.key).only_from_entry)
        at(field.line, [&] { set_field(entry, flags.at(field.key), field); });
    }
    bool separately = false;
    for (const SuiteField& field : table.fields) {
      at(field.line, [&] {
        if (field.key == "name") {
          if (field.values.size() != 1 || trim(field.values[0]).empty())
            reject("'name' takes one piece of text");
          entry.name = field.values[0];
        } else if (field.key == "separately" && flags.contains("target")) {
          if (field.form != SuiteField::Form::boolean) reject("'separately' takes true or false");
          separately = field.values[0] == "true";
        } else {
          if (!flags.contains(field.key)) refuse_key(field.key, table.command);
          set_field(entry, flags.at(field.key), field);
          entry.own_flags.insert(flags.at(field.key).long_name());
        }
      });
    }
    for (const auto& [name, values] : overrides_.values) {
      if (!name.starts_with("--") || !flags.contains(name.substr(2)) ||
          flags.at(name.substr(2)).only_from_entry)
        continue;
      auto& own = entry.arguments.values[name];
      if (name != "--assert") own.clear();
      own.insert(own.end(), values.begin(), values.end());
      entry.flag_lines.erase(name);
    }
    if (!separately || !entry.arguments.has("TARGET")) return add(std::move(entry));
    for (const std::string& target : entry.arguments.all("TARGET")) {
      SuiteEntry one = entry;
      one.arguments.values["TARGET"] = {target};
      one.name = entry.name.empty() ? target : entry.name + " " + target;
      add(std::move(one));
    }
  }

  void add(SuiteEntry entry) {
    if (entry.name.empty())
      entry.name = fmt::format("{} {}", entry.command, ++unnamed_[entry.command]);
    if (!names_.insert(entry.name).second)
      reject("{}, line {}: another entry is named '{}'", path_, entry.line, entry.name);
    entry.arguments.command_line = command_line_of(entry, commands_.at(entry.command));
    entries_.push_back(std::move(entry));
  }

  const SuiteFile& suite_;
  const std::string& path_;
  const SuiteCommands& commands_;
  const Arguments& overrides_;
  std::map<std::string, std::map<std::string, Flag>> keys_;
  std::map<std::string, int> unnamed_;
  std::set<std::string> names_;
  std::vector<SuiteEntry> entries_;
};

/// Returns the line of the flag that `error` blames, or else of one that holds the value that it
/// blames, or else the entry's own.
std::size_t line_of(const Error& error, const SuiteEntry& entry) {
  const Culprit* culprit = error.culprit();
  if (culprit == nullptr) return entry.line;
  if (entry.flag_lines.contains(culprit->flag)) return entry.flag_lines.at(culprit->flag);
  const auto holds_it = [&](const std::string& value) { return contains(value, culprit->value); };
  for (const auto& [flag, line] : entry.flag_lines) {
    // The random order seed is a default that stands on no line.
    if (line > 0 && !culprit->value.empty() &&
        std::ranges::any_of(entry.arguments.all(flag), holds_it))
      return line;
  }
  return entry.line;
}

/// Leaves out what a user may change before resuming without changing what is measured.
std::string describe_for_digest(const SuiteEntry& entry) {
  static const std::set<std::string> ignored{
      "--order-seed",     "--timeout", "--load-timeout",         "--header",
      "--api-key-env",    "--assert",  "--fail-if-inconclusive", "--require-agreement",
      "--max-error-rate", "--keep"};
  std::string text = entry.name + "\n" + entry.command;
  for (const auto& [flag, values] : entry.arguments.values) {
    if (!ignored.contains(flag)) text += "\n" + flag + " " + join(values, "\n");
  }
  return text;
}

void plan_entry(SuiteEntry& entry, const SuiteCommand& command, Observer& observer) {
  entry.plan = command.read_plan(entry.arguments);
  entry.outline = outline_of(entry.plan);
  const std::string content = check_plan(entry.plan, observer);
  entry.digest = sha256(observer.secrets().scrub(describe_for_digest(entry)) + content);
  Gates& gates = judging_of(entry.plan).gates;
  if (entry.own_flags.contains("--fail-if-slower") ||
      entry.own_flags.contains("--fail-if-inconclusive"))
    set_comparisons(gates, entry.outline.comparisons());
  if (entry.own_flags.contains("--require-agreement"))
    require_outputs_to_compare(gates, entry.outline.checks_outputs());
}

}  // namespace

std::vector<SuiteEntry> read_entries(const SuiteFile& suite, const std::string& path,
                                     const SuiteCommands& commands, const Arguments& overrides) {
  return EntryReader(suite, path, commands, overrides).read();
}

void plan_entries(std::span<SuiteEntry> entries, const std::string& path,
                  const SuiteCommands& commands, Observer& observer) {
  std::int64_t gated = 0;
  std::size_t cases = 0;
  bool compares = false;
  for (SuiteEntry& entry : entries) {
    try {
      plan_entry(entry, commands.at(entry.command), observer);
      cases += entry.outline.cases.size();
      if (cases > limits::cases) reject("the suite has more than {} cases", limits::cases);
    } catch (const Error& error) {
      reject("{}, line {}: {}", path, line_of(error, entry),
             observer.secrets().scrub(error.what()));
    }
    compares = compares || entry.outline.comparisons() > 0;
    if (judging_of(entry.plan).gates.slowdown) gated += entry.outline.comparisons();
  }
  const bool checks = any_checks_outputs(entries);
  for (SuiteEntry& entry : entries) {
    Gates& gates = judging_of(entry.plan).gates;
    set_comparisons(gates, compares ? std::max<std::int64_t>(gated, 1) : 0);
    require_outputs_to_compare(gates, checks);
  }
}

bool any_checks_outputs(std::span<const SuiteEntry> entries) {
  return std::ranges::any_of(entries, &Outline::checks_outputs, &SuiteEntry::outline);
}

}  // namespace infermeter
