#include "app/compare/results.hpp"

#include <algorithm>

#include "app/compare/caveats.hpp"
#include "app/compare/compared_case.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "compat/imports.hpp"
#include "sys/files.hpp"

namespace infermeter::compare {
namespace {

std::string first_few(std::span<const std::string> names) {
  constexpr std::size_t shown = 3;
  const std::string text = "'" + join(names.first(std::min(shown, names.size())), "', '") + "'";
  return names.size() > shown ? fmt::format("{} and {} more", text, names.size() - shown) : text;
}

}  // namespace

std::vector<SavedResult> read_sources(std::span<const std::string> paths) {
  if (paths.size() > limits::compared_files)
    reject("a side has more than {} files", limits::compared_files);
  std::vector<SavedResult> sources;
  for (const std::string& path : paths)
    sources.push_back(
        {path, import_result(MappedFile(path, "the result").bytes(), path, script_formats)});
  return sources;
}

Result compare_results(std::span<const SavedResult> before, std::span<const SavedResult> after,
                       const Judging& judging) {
  const std::vector<CaseSeries> old = gather(before);
  const std::vector<CaseSeries> fresh = gather(after);
  Matching matching = match(old, fresh);
  if (matching.matches.empty()) {
    reject("the two sides have no case and contender in common: before has {}, and after has {}",
           first_few(matching.only_before), first_few(matching.only_after));
  }
  Result result;
  std::map<std::string, int> uses;
  for (const Match& one : matching.matches) {
    CaseResult& added = result.cases.emplace_back(compared_case(one, judging));
    while (++uses[added.name] > 1) added.name += fmt::format(" #{}", uses[added.name]);
  }
  result.contrast = {contrast_environments(before, after), std::move(matching.only_before),
                     std::move(matching.only_after)};
  result.complete = true;
  for (const auto& side : {before, after}) {
    for (const SavedResult& source : side) {
      result.complete = result.complete && source.result.complete;
      if (!source.result.environment.os.empty()) result.environment = source.result.environment;
    }
  }
  return result;
}

}  // namespace infermeter::compare
