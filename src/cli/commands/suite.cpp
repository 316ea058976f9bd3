#include <algorithm>
#include <filesystem>
#include <random>

#include "app/load/resume.hpp"
#include "app/output_formats.hpp"
#include "app/suite/run_suite.hpp"
#include "base/error.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/job.hpp"
#include "cli/result_name.hpp"
#include "cli/suite_entry.hpp"
#include "cluster/mpi_library.hpp"
#include "formats/result_file.hpp"
#include "judge/gates.hpp"
#include "report/render/terminal_text.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

/// Hears what checking the entries finds out, before there is a job to observe.
struct Inspector final : SilentObserver {
  void reads(const std::string& path) override { inputs.push_back(path); }

  std::vector<std::string> inputs;
};

/// Leaves out what a user may change before resuming without changing what is measured.
std::string describe_for_digest(const EntryCommand& entry) {
  static const std::set<std::string> ignored{
      "--order-seed",     "--timeout", "--load-timeout",         "--header",
      "--api-key-env",    "--assert",  "--fail-if-inconclusive", "--require-agreement",
      "--max-error-rate", "--keep"};
  std::string text = entry.name + "\n" + entry.command->name;
  for (const auto& [flag, values] : entry.arguments.values) {
    if (!ignored.contains(flag)) text += "\n" + flag + " " + join(values, "\n");
  }
  return text;
}

bool any_checks_outputs(std::span<const SuiteEntry> entries) {
  return std::ranges::any_of(entries, &Outline::checks_outputs, &SuiteEntry::outline);
}

std::vector<SuiteEntry> plan_entries(std::span<const EntryCommand> commands,
                                     const std::string& path, Inspector& inspector) {
  std::vector<SuiteEntry> entries;
  std::int64_t comparisons = 0;
  std::size_t cases = 0;
  for (const EntryCommand& command : commands) {
    try {
      SuiteEntry& entry = entries.emplace_back(
          SuiteEntry{command.name, command.command->read_plan(command.arguments)});
      entry.outline = outline_of(entry.plan);
      const std::string content = check_plan(entry.plan, inspector);
      entry.digest = sha256(inspector.secrets().scrub(describe_for_digest(command)) + content);
      if (command.own_flags.contains("--fail-if-slower") ||
          command.own_flags.contains("--fail-if-inconclusive"))
        set_comparisons(judging_of(entry.plan).gates, entry.outline.comparisons());
      if (command.own_flags.contains("--require-agreement"))
        require_outputs_to_compare(judging_of(entry.plan).gates, entry.outline.checks_outputs());
      if (judging_of(entry.plan).gates.slowdown) comparisons += entry.outline.comparisons();
      cases += entry.outline.cases.size();
      if (cases > limits::cases) reject("the suite has more than {} cases", limits::cases);
    } catch (const Error& error) {
      reject("{}, line {}: {}", path, command.line_of(error.what()),
             inspector.secrets().scrub(error.what()));
    }
  }
  const bool compares =
      std::ranges::any_of(entries, [](auto& entry) { return entry.outline.comparisons() > 0; });
  const bool checks = any_checks_outputs(entries);
  for (SuiteEntry& entry : entries) {
    Gates& gates = judging_of(entry.plan).gates;
    set_comparisons(gates, compares ? std::max<std::int64_t>(comparisons, 1) : 0);
    require_outputs_to_compare(gates, checks);
  }
  return entries;
}

void print_plan(std::span<const EntryCommand> commands, std::span<const SuiteEntry> entries,
                const Secrets& secrets) {
  const std::size_t width = output_width();
  std::size_t cases = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Outline& outline = entries[i].outline;
    std::vector<std::string> names;
    for (const ContenderPlan& contender : outline.contenders) names.push_back(contender.name);
    std::vector<std::string> words;
    for (const std::string& word : commands[i].arguments.command_line)
      words.push_back(secrets.scrub(word));
    print_out(wrap("== ", secrets.scrub(entries[i].name), width) + "  " +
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

/// Removes the journals that are done with, and returns the errors of the `load` entries.
std::vector<std::string> finish_loads(std::span<const SuiteEntry> entries, const Result& result,
                                      bool saved) {
  std::vector<std::string> faults;
  for (const SuiteEntry& entry : entries) {
    const auto* plan = std::get_if<LoadPlan>(&entry.plan);
    if (plan == nullptr) continue;
    std::vector<CaseResult> cases;
    std::ranges::copy_if(result.cases, std::back_inserter(cases),
                         [&](auto& one) { return one.plan_digest == entry.digest; });
    if (std::error_code ignored; saved && result.complete && !has_work_left(cases, *plan))
      std::filesystem::remove(journal_path(plan->result_file), ignored);
    std::ranges::move(check_error_rates(cases, plan->max_error_rate), std::back_inserter(faults));
  }
  return faults;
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
  const Judging typed_judging = read_judging(typed);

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

  const SuiteField seed{"order-seed", {std::to_string(std::random_device{}())}};
  suite.defaults.insert(suite.defaults.begin(), typed.has("--dry-run") ? 0 : 1, seed);
  const std::vector<EntryCommand> commands = read_entries(suite, path, arguments);
  std::vector<std::string> words = typed.command_line;
  for (const EntryCommand& command : commands)
    std::ranges::copy(command.arguments.command_line, std::back_inserter(words));
  Inspector inspector;
  inspector.secrets() = Secrets(words);
  inspector.reads(file);
  std::vector<SuiteEntry> entries = plan_entries(commands, path, inspector);
  require_outputs_to_compare(typed_judging.gates, any_checks_outputs(entries));
  if (typed.has("--dry-run")) {
    print_plan(commands, entries, inspector.secrets());
    return exit_status::measured;
  }
  for (SuiteEntry& entry : entries) {
    auto* plan = std::get_if<LoadPlan>(&entry.plan);
    if (plan == nullptr) continue;
    plan->result_file = result_file + "." + entry.digest.substr(0, 8);
    plan->resume = typed.has("--resume");
  }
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
  const FlagGroup suite{"Suite",
                        {{"FILE", "", "A TOML file of [[run]], [[ops]] and [[load]] entries", true},
                         {"--dry-run", "", "Check the file and list the plan, without measuring"},
                         {"--resume", "", "Keep the cases that the saved result has finished"}}};
  FlagGroup overrides{"For every entry that takes them",
                      {{"--device", "auto|cpu|cuda[:N]", "Where they run"}, python_flag()}};
  for (const Flag& flag : schedule_flags().flags) overrides.flags.push_back(flag);
  return {"suite",
          "Measure any mix of run, ops and load entries from a file, into one result",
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
