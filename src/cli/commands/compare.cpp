#include <algorithm>

#include "app/compare/results.hpp"
#include "app/environment.hpp"
#include "app/saver.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/job.hpp"
#include "formats/result_file.hpp"
#include "judge/gates.hpp"
#include "plan/given_names.hpp"
#include "report/render/terminal.hpp"

namespace infermeter {
namespace {

std::array<std::vector<std::string>, 2> read_compared_files(const Arguments& arguments) {
  const std::vector<std::string> bare = arguments.all("FILE");
  const bool flagged = arguments.has("--before") || arguments.has("--after");
  if (!flagged && bare.size() == 2) return {std::vector{bare[0]}, std::vector{bare[1]}};
  if (bare.empty() && arguments.has("--before") && arguments.has("--after"))
    return {arguments.all("--before"), arguments.all("--after")};
  reject(
      "name two results, as in `infermeter compare before.json after.json`, or several a side "
      "with --before FILE... --after FILE...");
}

int execute_compare(const Arguments& arguments) {
  const auto [before, after] = read_compared_files(arguments);
  const std::vector<std::string> names = read_names(arguments, {"before", "after"});
  Judging judging = read_judging(arguments);
  const Saver saver(arguments.all("--output"));
  for (const std::string& path : before) saver.protect(path);
  for (const std::string& path : after) saver.protect(path);

  const std::vector<compare::SavedResult> old = compare::read_sources(before);
  Result result =
      compare::compare_results(old, compare::read_sources(after), judging, {names[0], names[1]});
  judging.gates.comparisons = std::ssize(result.cases);
  for (CaseResult& one : result.cases) apply_gates(one, judging);
  result.started = begin_result(false).started;
  result.command = arguments.command_line;
  result = scrubbed(std::move(result), Secrets(arguments.command_line));

  std::vector<std::string> errors = saver.save(result);
  print_out(render_screen(result, output_width(), output_is_terminal()));
  if (!arguments.has("--quiet")) print_err(render_warnings(result, output_width()));
  const auto uncompared = std::ranges::count_if(
      result.cases, [](const CaseResult& one) { return one.comparisons.empty(); });
  if (uncompared > 0) {
    errors.push_back(
        fmt::format("{} of {} rows could not be compared", uncompared, result.cases.size()));
  }
  if (!result.complete) errors.emplace_back("one of the runs did not finish");
  print_errors(errors);
  if (report_gates(result)) return exit_status::gate_failed;
  return errors.empty() ? exit_status::measured : exit_status::not_measured;
}

}  // namespace

Subcommand compare_command() {
  const FlagGroup files{
      "Results",
      {{"FILE", "", "Two results: the one before a change, and the one after", true},
       {"--before", "FILE...", "Or several runs before it, so that drift can be allowed for", true},
       {"--after", "FILE...", "And several after it", true},
       {"--names", "NAME,NAME", "Call the two sides this (before,after)", true}}};
  const FlagGroup output = without(output_flags(), "--verbose");
  return {"compare",
          "Compare saved results; those before are the baseline",
          {files, judging_flags(), without(gate_flags(), "--require-agreement"), output},
          R"(It also reads the JSON of clip_backends.py, image_ab.py and trtexec --exportTimes.

Examples:
  infermeter compare before.json after.json
  infermeter compare --before main/*.json --after branch/*.json -o change.json)",
          execute_compare};
}

}  // namespace infermeter
