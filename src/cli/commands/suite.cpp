#include <algorithm>
#include <filesystem>
#include <random>

#include "app/output_formats.hpp"
#include "app/suite/run_suite.hpp"
#include "base/error.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/job.hpp"
#include "cluster/mpi_library.hpp"
#include "formats/result_file.hpp"
#include "report/render/terminal_text.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

/// Hears what checking the entries finds out, before there is a job to observe.
struct Inspector final : Observer {
  void reads(const std::string& path) override { inputs.push_back(path); }

  std::vector<std::string> inputs;
};

void print_plan(std::span<const SuiteEntry> entries, const Secrets& secrets) {
  const std::size_t width = output_width();
  std::size_t cases = 0;
  for (const SuiteEntry& entry : entries) {
    const Outline& outline = entry.outline;
    std::vector<std::string> names;
    for (const ContenderPlan& contender : outline.contenders) names.push_back(contender.name);
    std::vector<std::string> words;
    for (const std::string& word : entry.arguments.command_line)
      words.push_back(secrets.scrub(word));
    print_out(wrap("== ", secrets.scrub(entry.name), width) + "  " +
              printable(command_text({.command = words})) + "\n" +
              wrap("  contenders: ", secrets.scrub(join(names, ", ")), width) +
              wrap("  cases: ", join(outline.cases, ", "), width) + "\n");
    cases += outline.cases.size();
  }
  print_out(fmt::format("entries: {}, cases: {}\n", entries.size(), cases));
}

void anchor_outputs(std::vector<std::string>& outputs, const std::filesystem::path& folder) {
  for (std::string& output : outputs) {
    const Destination destination = parse_destination(output);
    output = fmt::format("{}:{}", destination.format->name, (folder / destination.path).string());
  }
}

SuiteCommands suite_commands() {
  SuiteCommands commands;
  for (const Subcommand& command : subcommands()) {
    if (command.read_plan != nullptr) commands[command.name] = {command.flags(), command.read_plan};
  }
  return commands;
}

int execute_suite(const Arguments& typed) {
  namespace fs = std::filesystem;
  if (typed.all("FILE").size() != 1)
    reject("name one suite file, as in: infermeter suite nightly.toml");
  if (launched_ranks().least > 1)
    reject("a suite runs on one machine; start ops or load under mpirun instead");
  const std::string path = typed.all("FILE")[0];
  SuiteFile suite = parse_suite(MappedFile(path, "the suite").bytes(), path);
  const fs::path file = fs::absolute(path);
  // These are read first, so that a mistake in them is not blamed on the file.
  const Judging typed_judging = read_judging(typed, Tails::judged);

  // The command line's paths are from here and the file's from its own folder, where we then move.
  Arguments arguments = typed;
  anchor_outputs(suite.outputs, file.parent_path());
  if (!typed.has("--output")) arguments.values["--output"] = suite.outputs;
  const std::size_t named = arguments.all("--output").size();
  const std::string shown = ensure_result_file(arguments, "suite", ".json");
  const std::string result_file = fs::absolute(shown);
  anchor_outputs(arguments.values["--output"], fs::current_path());
  if (const auto python = typed.last("--python");
      python && (contains(*python, "/") || fs::exists(*python)))
    arguments.values["--python"] = {fs::absolute(*python)};
  fs::current_path(file.parent_path());

  if (!typed.has("--dry-run"))
    suite.defaults.insert(suite.defaults.begin(),
                          {"order-seed", {std::to_string(std::random_device{}())}});
  if (suite.encoding != "UTF-8" && !typed.has("--quiet")) {
    print_err(fmt::format(
        "note: '{}' is not UTF-8, and was read as {}; if that is wrong, save it as UTF-8\n",
        printable(path), suite.encoding));
  }
  const SuiteCommands commands = suite_commands();
  std::vector<SuiteEntry> entries = read_entries(suite, path, commands, arguments);
  std::vector<std::string> words = typed.command_line;
  for (const SuiteEntry& entry : entries)
    std::ranges::copy(entry.arguments.command_line, std::back_inserter(words));
  Inspector inspector;
  inspector.secrets() = Secrets(words);
  inspector.reads(file);
  plan_entries(entries, path, commands, inspector);
  require_outputs_to_compare(typed_judging.gates, any_checks_outputs(entries));
  if (typed.has("--dry-run")) {
    print_plan(entries, inspector.secrets());
    return exit_status::measured;
  }
  place_journals(entries, result_file, typed.has("--resume"));
  std::optional<Result> earlier;
  if (std::error_code ignored; typed.has("--resume") && fs::exists(result_file, ignored))
    earlier = read_result(result_file);
  const bool named_by_us = named < arguments.all("--output").size();
  if (earlier && named_by_us && std::ranges::count(earlier->command, path) == 0)
    reject(
        "--resume: the last suite in this folder, {}, was another; name this one's result with "
        "--output",
        shown);

  const auto job = [&](Observer& observer) {
    observer.secrets() = inspector.secrets();
    for (const std::string& input : inspector.inputs) observer.reads(input);
    return run_suite(entries, earlier ? &*earlier : nullptr, observer);
  };
  return carry_out(arguments, job, [&](const Result& result, bool saved) {
    if (saved && named_by_us) print_err(fmt::format("saved {}\n", shown));
    if (saved && !result.complete) print_err("to continue, run the same command with --resume\n");
    return finish_loads(entries, result, saved);
  });
}

}  // namespace

Subcommand suite_command() {
  const FlagGroup suite{
      "Suite",
      {{"FILE", "", "A TOML file of [[run]], [[tune]], [[ops]] and [[load]] entries", true},
       {"--dry-run", "", "Check the file and list the plan, without measuring"},
       {"--resume", "", "Keep the cases that the saved result has finished"}}};
  FlagGroup overrides{"For every entry that takes them",
                      {{"--device", "auto|cpu|cuda[:N]", "Where they run"}, python_flag()}};
  for (const Flag& flag : schedule_flags().flags) overrides.flags.push_back(flag);
  return {"suite",
          "Measure any mix of run, tune, ops and load entries from a file, into one result",
          {suite, overrides, judging_flags(), gate_flags(), output_flags()},
          R"(An entry's keys are its command's flags, and its paths start from the file:
  [[run]]
  name = "detector"
  targets = ["old.onnx", "candidates/*.onnx"]
  batch = [1, 8]

Examples:
  infermeter suite nightly.toml --dry-run
  infermeter suite nightly.toml --fail-if-slower 2% -o nightly.json -o nightly.html)",
          execute_suite};
}

}  // namespace infermeter
