#include "report/tables/tuning_table.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "report/phrases.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

std::string describe_fate(const TuneCandidate& candidate, const Tuning& tuning) {
  if (candidate.fate == Fate::best) return "best so far";
  if (candidate.fate == Fate::slower && candidate.reason.empty())
    return tuning.metric == Aim::energy ? "not the least" : "not the fastest";
  if (candidate.fate == Fate::slower) return candidate.reason;
  const std::string word =
      candidate.fate == Fate::over_limit ? "over --slo" : candidate.fate.word();
  return candidate.reason.empty() ? word : word + ": " + candidate.reason;
}

/// Gives what the last contender handles, if that was the aim, and says if it misses the limit.
std::string describe_capacity(const ContenderResult& row, const Tuning& tuning) {
  const Metric* latency = row.metric("latency");
  if (latency == nullptr) return {};
  const std::string p95 = format_duration(Seconds{latency->p95});
  if (tuning.slo && Seconds{latency->p95} > *tuning.slo)
    return fmt::format(" No set-up was found that meets the limit of {}.",
                       format_duration(*tuning.slo));
  if (tuning.metric != Aim::throughput || !row.throughput) return {};
  return fmt::format(" At batch {}, {} handles {} items a second, with a p95 of {}.",
                     row.items_per_call.value_or(1), tuning.winner ? "it" : row.name,
                     format_quantity(*row.throughput), p95);
}

}  // namespace

std::string state_tuning(const CaseResult& one, const Tuning& tuning) {
  if (one.contenders.empty()) return "Nothing was measured.";
  const ContenderResult& baseline = one.contenders.front();
  const Comparison* comparison = comparison_for(one, tuning.winner.value_or(""));
  if (comparison != nullptr && comparison->outputs) {
    const auto [ratio, low, high] = speedup_figures(*comparison);
    const std::string rows = describe_rows_agreeing(*comparison->outputs);
    const char* inputs = tuning.unseen_rows == true ? "rows that the search never saw"
                         : comparison->outputs->rows && comparison->outputs->generated != true
                             ? "the search's own rows"
                             : "generated inputs";
    return fmt::format(
        "{} wins: it {} than {} (95% interval {} to {}), and its outputs agree on "
        "{}{}.{}",
        comparison->contender,
        tuning.metric == Aim::energy ? "takes " + ratio + "x less energy"
                                     : "is " + ratio + "x faster",
        baseline.name, low, high, inputs, rows.empty() ? "" : " (" + rows + ")",
        describe_capacity(one.contenders.back(), tuning));
  }
  const auto best =
      std::ranges::find(tuning.candidates, OpenEnum(Fate::best), &TuneCandidate::fate);
  if (best != tuning.candidates.end())
    return fmt::format("The best so far is {}, which has not been confirmed.", best->name);
  const auto tried = std::ranges::count_if(tuning.candidates, [](const TuneCandidate& candidate) {
    return candidate.fate != Fate::untried && candidate.fate != Fate::unfinished;
  });
  const std::string count =
      fmt::format("{} of {} {} tried", tried, counted(tuning.candidates.size(), "candidate"),
                  tried == 1 ? "was" : "were");
  const auto any_because = [&](std::string_view reason) {
    return std::ranges::count(tuning.candidates, reason, &TuneCandidate::reason) > 0;
  };
  const std::string capacity = describe_capacity(baseline, tuning);
  if (any_because(search_was_stopped))
    return fmt::format("The search was stopped before anything beat {}; {}.{}", baseline.name,
                       count, capacity);
  if (any_because(budget_ran_out) || any_because(needs_a_larger_budget))
    return fmt::format("The budget ran out before anything beat {}; {}. Raise --budget.{}",
                       baseline.name, count, capacity);
  return fmt::format("Nothing beats {}; {}.{}", baseline.name, count, capacity);
}

Table candidate_table(const Tuning& tuning) {
  std::vector<TuneCandidate> candidates = tuning.candidates;
  std::ranges::stable_sort(candidates, std::greater{}, [](const TuneCandidate& candidate) {
    return std::tuple{candidate.fate != Fate::untried,
                      candidate.batch ? candidate.throughput : std::nullopt, candidate.speedup};
  });
  Table table{"Candidates, with the search's rough figures",
              {{"candidate", Align::left},
               {"batch"},
               {"items/s"},
               {"about"},
               {"error"},
               {"took"},
               {"fate", Align::left}}};
  for (const TuneCandidate& one : candidates) {
    table.add_row({one.name, one.batch ? std::to_string(*one.batch) : "",
                   one.batch && one.throughput ? format_quantity(*one.throughput) : "",
                   one.speedup ? fmt::format("{:.2f}x", *one.speedup) : "",
                   describe_error(one.error), one.time > Seconds{} ? format_duration(one.time) : "",
                   describe_fate(one, tuning)});
  }
  return table;
}

Paragraphs tuning_paragraphs(const CaseResult& one) {
  constexpr std::size_t widest_fate = 32;
  if (!one.tuning) return {};
  const Tuning& tuning = *one.tuning;
  // A long reason would widen the whole table, so it gets a line below it.
  Table table = candidate_table(tuning);
  table.title.clear();
  std::map<std::string, std::vector<std::string>> names_by_fate;
  std::erase_if(table.rows, [&](Table::Row& row) {
    std::string& fate = row.cells.back();
    const bool is_untried = fate.starts_with(name_of(Fate::untried));
    if (!is_untried && display_width(printable(fate)) <= widest_fate) return false;
    const std::string batch = row.cells[1].empty() ? "" : " at batch " + row.cells[1];
    names_by_fate[fate].push_back(row.cells.front() + batch);
    fate = contains(fate, ": ") ? fate.substr(0, fate.find(": ")) : "see below";
    return is_untried;
  });
  Paragraph reasons;
  for (const auto& [fate, names] : names_by_fate)
    reasons.emplace_back(Line{"  ", fmt::format("{} ({})", fate, join(names, "; "))});
  Paragraph answer{Line{"", state_tuning(one, tuning)}};
  if (tuning.kept) answer.emplace_back(Line{"kept: ", join(*tuning.kept, ", ")});
  const std::string heading =
      fmt::format("candidates, with the search's rough figures; it took {} of {}",
                  format_duration(tuning.time), format_duration(tuning.budget));
  return {{Line{"  ", heading}, table}, reasons, answer};
}

}  // namespace infermeter
