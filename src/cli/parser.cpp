#include <span>
#include <sstream>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "app/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "compat/flags.hpp"

namespace infermeter {
namespace {

bool takes_value(const std::string& word, std::span<const Subcommand> commands) {
  for (const Subcommand& command : commands) {
    for (const Flag& flag : command.flags()) {
      if (!flag.value.empty() && std::ranges::count(split(flag.names, ','), word) > 0) return true;
    }
  }
  return false;
}

std::vector<FlagGroup> groups_for_help(const Subcommand& command) {
  std::vector<FlagGroup> groups{{"Most used"}};
  const std::vector<Flag> all = command.flags();
  for (const std::string& name : command.common)
    std::ranges::copy_if(all, std::back_inserter(groups[0].flags),
                         [&](const Flag& flag) { return flag.long_name() == name; });
  for (FlagGroup group : command.groups) {
    std::erase_if(group.flags, [&](const Flag& flag) {
      return std::ranges::count(command.common, flag.long_name()) > 0;
    });
    groups.push_back(std::move(group));
  }
  return groups;
}

void declare(CLI::App& parent, const Subcommand& command) {
  CLI::App* app = parent.add_subcommand(command.name, command.summary);
  app->footer(command.examples);
  for (const FlagGroup& group : groups_for_help(command)) {
    for (const Flag& flag : group.flags) {
      const bool positional = flag.is_positional();
      CLI::Option* option = flag.is_switch()
                                ? app->add_flag(flag.names, flag.help)->disable_flag_override()
                                : app->add_option(flag.names, flag.help)
                                      ->option_text(positional ? "..." : flag.value);
      option->group(group.title)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
      if (positional) option->expected(0, -1)->allow_extra_args();
      if (flag.value.ends_with("...")) option->expected(1, -1)->allow_extra_args();
    }
  }
}

[[noreturn]] void reject_extra(const std::string& word, const Subcommand& command) {
  std::vector<std::string> names;
  for (const Flag& flag : command.flags()) names.push_back(flag.long_name());
  const std::string name = word.substr(0, word.find_first_of(word.starts_with('-') ? "=: " : "="));
  const auto near = name.starts_with('-') ? nearest(name, names) : std::nullopt;
  reject("{} takes no '{}'; {}see infermeter {} --help", command.name, name,
         near ? fmt::format("did you mean {}? Otherwise ", *near) : "", command.name);
}

}  // namespace

std::vector<Subcommand> subcommands() {
  return {run_command(),     tune_command(),   ops_command(),
          load_command(),    suite_command(),  report_command(),
          compare_command(), doctor_command(), completion_command()};
}

int run_command_line(const std::vector<std::string>& command_line) {
  const std::vector<Subcommand> commands = subcommands();
  CLI::App app(
      "Says whether B is really faster than A, by how much, and whether its answer is still right.",
      "infermeter");
  app.get_formatter()->column_width(32);
  app.set_version_flag("-V,--version", fmt::format("infermeter {}", version()));
  app.allow_extras()->require_subcommand(0, 1);
  std::vector<std::string> names;
  for (const Subcommand& command : commands) {
    declare(app, command);
    names.push_back(command.name);
  }
  app.footer(
      "Examples:\n  infermeter run old.onnx new.onnx\n  infermeter run --help\n\n"
      "Exit status: 0 measured, 1 something could not be measured, 2 bad usage or input,\n"
      "3 a gate failed, 130 interrupted.");
  // CLI11 would hand what follows `--` to the program instead of the subcommand.
  auto end_of_flags = std::ranges::find(command_line, "--");
  if (end_of_flags != command_line.end() && takes_value(*std::prev(end_of_flags), commands))
    end_of_flags = std::find(std::next(end_of_flags), command_line.end(), "--");
  try {
    const std::vector<std::string> words = join_image_size({command_line.begin(), end_of_flags});
    app.parse(std::vector(words.rbegin(), words.rend() - 1));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print_out(text.str());
    return exit_status::measured;
  } catch (const CLI::ParseError& error) {
    reject("{}", error.what());
  }
  if (const auto extras = app.remaining(); !extras.empty()) {
    // A flag's value is not quoted, since it may be a credential.
    const std::string word = extras[0].substr(0, extras[0].find_first_of("= "));
    reject("unknown command '{}'; {}", word, suggest(word, names));
  }
  for (const Subcommand& command : commands) {
    const CLI::App* parsed = app.get_subcommand(command.name);
    if (!parsed->parsed()) continue;
    for (const std::string& extra : parsed->remaining()) reject_extra(extra, command);
    Arguments arguments{command_line};
    std::vector<std::string> rest(end_of_flags + (end_of_flags != command_line.end() ? 1 : 0),
                                  command_line.end());
    for (const Flag& flag : command.flags()) {
      std::vector<std::string> values = parsed->get_option(flag.long_name())->results();
      if (flag.is_positional())
        std::ranges::move(std::exchange(rest, {}), std::back_inserter(values));
      if (!values.empty()) arguments.values[flag.long_name()] = std::move(values);
    }
    if (!rest.empty()) reject_extra(rest[0], command);
    return command.execute(arguments);
  }
  print_err(app.help());
  reject("name a command: {}", join(names, ", "));
}

}  // namespace infermeter
