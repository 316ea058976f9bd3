#include <algorithm>
#include <filesystem>

#include "app/saver.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "compat/imports.hpp"
#include "plan/given_names.hpp"
#include "report/renaming.hpp"
#include "report/render/terminal.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

/// Files go by their bare names where those differ, since a report is made to be passed on.
std::vector<Source> label_results(const std::vector<std::string>& paths,
                                  const std::vector<Result>& results) {
  const auto bare = [](const std::string& path) {
    return std::filesystem::path(path).filename().string();
  };
  std::vector<Source> sources;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (std::ranges::count(paths, paths[i]) > 1) reject("'{}' is named twice", paths[i]);
    const bool ambiguous = std::ranges::count(paths, bare(paths[i]), bare) > 1;
    sources.push_back({ambiguous ? paths[i] : bare(paths[i]), &results[i]});
  }
  return sources;
}

void rename_saved_contenders(const Arguments& arguments, std::vector<Result>& results) {
  std::vector<std::string> saved;
  for (const Result& result : results) {
    for (const CaseResult& one : result.cases) gather_names(one, saved);
  }
  const std::vector<std::string> given = read_names(arguments, saved);
  std::map<std::string, std::string> renamed;
  for (std::size_t i = 0; i < saved.size(); ++i) renamed[saved[i]] = given[i];
  for (Result& result : results) {
    for (CaseResult& one : result.cases) rename_contenders(one, renamed);
  }
}

void print_sources(Sources sources) {
  for (const Source& source : sources) {
    if (&source != sources.data()) print_out("\n");
    print_out(source_heading(sources, source) +
              render_screen(*source.result, output_width(), output_is_terminal()));
    print_err(render_warnings(*source.result, output_width()));
  }
}

int execute_report(const Arguments& arguments) {
  const std::vector<std::string> paths = arguments.all("RESULT");
  if (paths.empty()) reject("name a result file, as in: infermeter report result.json -o a.html");
  std::vector<Result> results;
  for (const std::string& path : paths) results.push_back(read_own_result(path, script_formats));
  if (arguments.has("--names")) rename_saved_contenders(arguments, results);
  const std::vector<Source> sources = label_results(paths, results);
  if (!arguments.has("--output")) {
    print_sources(sources);
    return exit_status::measured;
  }

  const Saver saver(arguments.all("--output"));
  for (const std::string& path : paths) saver.protect(path);
  for (const Source& source : sources) {
    if (!source.result->complete)
      print_err(
          fmt::format("note: {} is partial: its run did not finish\n", printable(source.label)));
  }
  int status = exit_status::measured;
  for (const Error& error : saver.save(sources)) {
    print_err(fmt::format("error: {}\n", printable(error.what())));
    status = std::max(
        status, error.cause() == Cause::input ? exit_status::bad_input : exit_status::not_measured);
  }
  return status;
}

}  // namespace

Subcommand report_command() {
  return {"report",
          "Turn saved results into an HTML page, Markdown, CSV or another format",
          {{"Options",
            {{"RESULT", "", "Result files; several are shown together", true},
             names_flag(),
             {"-o,--output", "[FORMAT:]FILE", "Write this; without it, print the tables", true}}}},
          R"(Formats:
  By extension  html (.html)  markdown (.md)  csv (.csv)  junit (.xml)  text (.txt)  json (.json)
  By prefix     gbench:  clip-backends:  image-ab:  op-costs:

Examples:
  infermeter report result.json -o report.html
  infermeter report h100.json a100.json -o both.md -o both.csv
  infermeter report result.json -o gbench:benchmarks.json)",
          execute_report};
}

}  // namespace infermeter
