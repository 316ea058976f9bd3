#include "measure/check/check_record.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "judge/comparisons.hpp"
#include "measure/case_record.hpp"

namespace infermeter {
namespace {

std::string quote_inputs(const std::set<std::string>& names) {
  return fmt::format("input{} '{}'", names.size() > 1 ? "s" : "",
                     join(std::vector(names.begin(), names.end()), "', '"));
}

void warn_of_control_inputs(const CaseRecord& record, CaseResult& result) {
  std::set<std::string> names;
  for (const std::size_t contender : record.survivors()) {
    const auto& inputs = record.entries[contender].check.inputs;
    if (!inputs) continue;
    for (const InputRecipe& recipe : inputs->recipes) {
      if (recipe.is_control && recipe.fill != Fill::copy) names.insert(recipe.info.name);
    }
  }
  if (names.empty()) return;
  warn(result, WarningCode::control_input,
       "{} got random values, but may hold a length or a setting that decides how much work a call "
       "is. Give true values, as in --input {}=file.npy.",
       quote_inputs(names), *names.begin());
}

void warn_of_fixed_inputs(const CaseRecord& record, CaseResult& result) {
  const std::vector<std::size_t> alive = record.survivors();
  const bool any_fixed = std::ranges::any_of(alive, [&](std::size_t contender) {
    const CheckRecord& check = record.entries[contender].check;
    return check.met_other_inputs == false && check.inputs && !check.inputs->recipes.empty();
  });
  if (alive.size() < 2 || !any_fixed) return;
  warn(result, WarningCode::inputs_not_varied,
       "no input could be given other values, so the outputs were compared on one input, and an "
       "answer that is kept would agree. Give rows for more than one batch with --input and "
       "--batch.");
}

void warn_of_changed_inputs(const ContenderRecord& entry, CaseResult& result) {
  if (entry.check.changed_inputs.empty() || entry.failed()) return;
  const char* consequence =
      "Each call gets the original values again, which is not timed; add a copy to the model if "
      "its callers need them.";
  if (entry.check.timed_on_changed_inputs) {
    consequence = result.timing == Timing::pipelined && entry.row.device != "cpu"
                      ? "Calls that overlap cannot get the original values again, so it has no "
                        "verdict. Use --timing compute."
                      : "It began to do so while it was timed, so it has no verdict. Make it work "
                        "on a copy.";
  }
  warn(result, WarningCode::input_changed, "{} writes to its {}. {}", entry.row.name,
       quote_inputs(entry.check.changed_inputs), consequence);
}

/// `speedup` and `win` are as `side` sees the comparison.
void withhold_if_flattered(const ContenderRecord& side, const ContenderRecord& other,
                           double speedup, Verdict win, Comparison& comparison,
                           CaseResult& result) {
  if (side.check.timed_on_changed_inputs) {
    return withhold(comparison, side.row.name + " was timed on inputs that it had changed");
  }
  const bool is_open = comparison.verdict == Verdict::inconclusive;
  const bool loses = !is_open && comparison.verdict != win && comparison.verdict != Verdict::same;
  const bool wins = comparison.verdict == win || (is_open && speedup > UnseenTimes::least_penalty);
  if (loses || !side.check.times.is_flattered(side.check.timed, other.check.times, speedup, wins))
    return;
  withhold(comparison, side.row.name + " is quick only on inputs that it has seen");
  warn(result, WarningCode::seen_inputs_only,
       "{} takes {} on the inputs that were timed, but at least {} on new ones, so there is no "
       "verdict against {}. Turn off any cache of results, or clear it with reset=NAME.",
       side.row.name, format_duration(side.check.timed),
       format_duration(side.check.times.fastest_unseen()), other.row.name);
}

}  // namespace

void CheckRecord::add_status(const BackendStatus& status, std::int64_t calls) {
  changed_inputs.insert(status.changed_inputs.begin(), status.changed_inputs.end());
  // What happened during a warm-up does no harm.
  if (status.met_changed_inputs && calls > calls_at_last_status) timed_on_changed_inputs = true;
  calls_at_last_status = calls;
}

void apply_checks(const CaseRecord& record, CaseResult& result) {
  warn_of_control_inputs(record, result);
  warn_of_fixed_inputs(record, result);
  for (const ContenderRecord& entry : record.entries) warn_of_changed_inputs(entry, result);
  const auto named = [&](const std::string& name) -> const ContenderRecord& {
    return *std::ranges::find(record.entries, name, [](auto& entry) { return entry.row.name; });
  };
  for (Comparison& comparison : result.comparisons) {
    const ContenderRecord& baseline = named(comparison.baseline);
    const ContenderRecord& contender = named(comparison.contender);
    const double speedup = comparison.speedup;
    withhold_if_flattered(contender, baseline, speedup, Verdict::faster, comparison, result);
    if (!comparison.withheld)
      withhold_if_flattered(baseline, contender, 1 / speedup, Verdict::slower, comparison, result);
  }
}

}  // namespace infermeter
