#include "cli/suite_entry.hpp"

#include <glob.h>

#include <algorithm>
#include <memory>
#include <set>

#include "app/resolution.hpp"
#include "base/error.hpp"
#include "cli/job.hpp"
#include "plan/contenders.hpp"

namespace infermeter {
namespace {

/// A command's flags by the keys that name them in a suite.
std::map<std::string, Flag> flags_by_key(const Subcommand& command) {
  static const std::set<std::string> for_the_suite{"--output", "--quiet", "--verbose", "--resume",
                                                   "--log"};
  std::map<std::string, Flag> flags;
  for (const Flag& flag : command.flags()) {
    const std::string name = flag.long_name();
    if (for_the_suite.contains(name)) continue;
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

void set_field(EntryCommand& entry, const Flag& flag, const SuiteField& field) {
  const std::string name = flag.long_name();
  const bool is_switch = flag.value.empty() && name.starts_with("--");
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
  entry.lines[name] = field.line;
  auto& values = entry.arguments.values[name];
  if (name != "--set" && name != "--assert") values.clear();  // those two add to the defaults
  for (const std::string& value : field.values)
    std::ranges::copy(name == "TARGET" ? expand_glob(value) : std::vector{value},
                      std::back_inserter(values));
  if (values.empty() || (is_switch && values[0] == "false")) entry.arguments.values.erase(name);
}

std::vector<std::string> command_line_of(const EntryCommand& entry) {
  std::vector<std::string> words{"infermeter", entry.command->name};
  for (const Flag& flag : entry.command->flags()) {
    for (const std::string& value : entry.arguments.all(flag.long_name())) {
      const bool positional = !flag.names.starts_with('-');
      if (!positional) words.push_back(flag.long_name());
      if (positional || !flag.value.empty()) words.push_back(value);
    }
  }
  return words;
}

class EntryReader {
 public:
  EntryReader(const SuiteFile& suite, const std::string& path, const Arguments& overrides)
      : suite_(suite), path_(path), overrides_(overrides) {
    for (const Subcommand& command : subcommands()) {
      if (command.read_plan != nullptr)
        commands_[command.name] = {std::make_shared<Subcommand>(command), flags_by_key(command)};
    }
  }

  std::vector<EntryCommand> read() {
    for (const SuiteField& field : suite_.defaults) {
      const auto takes_it = [&](auto& command) {
        return command.second.second.contains(field.key);
      };
      if (std::ranges::none_of(commands_, takes_it))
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
    if (key == "output" || key == "log")
      reject("a suite has one result; put output = \"FILE\" at the top of the file");
    std::vector<std::string> keys{"name", "separately"};
    for (const auto& flag : commands_.at(command).second) keys.push_back(flag.first);
    const auto near = nearest(key, keys);
    reject("{} has no '{}'; {}", command, key,
           near ? fmt::format("did you mean '{}'?", *near)
                : fmt::format("see infermeter {} --help", command));
  }

  void read_table(const SuiteTable& table) {
    const auto& flags = commands_.at(table.command).second;
    EntryCommand entry{{}, commands_.at(table.command).first, {}, table.line};
    for (const SuiteField& field : suite_.defaults) {
      if (flags.contains(field.key))
        at(field.line, [&] { set_field(entry, flags.at(field.key), field); });
    }
    bool separately = false;
    for (const SuiteField& field : table.fields) {
      at(field.line, [&] {
        if (field.key == "name") {
          if (field.values.size() != 1 || trim(field.values[0]).empty())
            reject("'name' takes one piece of text");
          entry.name = field.values[0];
        } else if (field.key == "separately" && table.command == "run") {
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
      if (!name.starts_with("--") || !flags.contains(name.substr(2))) continue;
      auto& own = entry.arguments.values[name];
      if (name != "--assert") own.clear();
      own.insert(own.end(), values.begin(), values.end());
      entry.lines.erase(name);
    }
    if (!separately || !entry.arguments.has("TARGET")) return add(std::move(entry));
    for (const std::string& target : entry.arguments.all("TARGET")) {
      EntryCommand one = entry;
      one.arguments.values["TARGET"] = {target};
      one.name = entry.name.empty() ? target : entry.name + " " + target;
      add(std::move(one));
    }
  }

  void add(EntryCommand entry) {
    if (entry.name.empty())
      entry.name = fmt::format("{} {}", entry.command->name, ++unnamed_[entry.command->name]);
    if (!names_.insert(entry.name).second)
      reject("{}, line {}: another entry is named '{}'", path_, entry.line, entry.name);
    entry.arguments.command_line = command_line_of(entry);
    entries_.push_back(std::move(entry));
  }

  const SuiteFile& suite_;
  const std::string& path_;
  const Arguments& overrides_;
  std::map<std::string, std::pair<std::shared_ptr<const Subcommand>, std::map<std::string, Flag>>>
      commands_;
  std::map<std::string, int> unnamed_;
  std::set<std::string> names_;
  std::vector<EntryCommand> entries_;
};

}  // namespace

std::size_t EntryCommand::line_of(const std::string& message) const {
  for (const auto& [flag, at] : lines) {
    if (message.starts_with(flag + ":") || message.starts_with(flag + " ")) return at;
  }
  // Otherwise by the first word in quotes, which is the value or the key at fault.
  const std::vector<std::string> parts = split(message, '\'');
  for (const auto& [flag, at] : lines) {
    const auto has_it = [&](const std::string& value) { return contains(value, parts[1]); };
    if (parts.size() > 2 && !parts[1].empty() && std::ranges::any_of(arguments.all(flag), has_it))
      return at;
  }
  return line;
}

std::vector<EntryCommand> read_entries(const SuiteFile& suite, const std::string& path,
                                       const Arguments& overrides) {
  if (suite.encoding != "UTF-8" && !overrides.has("--quiet")) {
    print_errors(
        {fmt::format("'{}' is not UTF-8, and was read as {}; if that is wrong, save it as UTF-8",
                     path, suite.encoding)},
        "note");
  }
  return EntryReader(suite, path, overrides).read();
}

}  // namespace infermeter
