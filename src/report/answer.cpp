#include "report/answer.hpp"

#include <algorithm>

#include "base/spelling.hpp"
#include "model/agreement_text.hpp"
#include "plan/contenders.hpp"
#include "report/phrases.hpp"
#include "report/tables/capacity_tables.hpp"
#include "report/tables/columns.hpp"
#include "report/tables/tuning_table.hpp"

namespace infermeter {
namespace {

using CaseList = std::span<const CaseResult* const>;

struct TimedRow {
  const CaseResult* one;
  const ContenderResult* row;
  double time;  ///< This is the figure of the latency that the case is judged on.

  [[nodiscard]] std::string time_text() const { return columns::level.cell({one, row}); }
};

std::string outputs_clause(const Comparison& comparison) {
  if (!comparison.outputs) return comparison.not_compared ? "; not all outputs were compared" : "";
  const std::string rows = describe_rows_agreeing(*comparison.outputs);
  return ", and the outputs agree" + (rows.empty() ? "" : " (" + rows + ")");
}

std::string verdict_clause(const Comparison& comparison) {
  if (!has_ratio(comparison)) {
    return fmt::format("{} against {} is inconclusive (a capacity is only a lower bound)",
                       comparison.contender, comparison.baseline);
  }
  const auto [ratio, low, high] = speedup_figures(comparison);
  const std::string interval =
      comparison.ci95 ? fmt::format("95% interval {} to {}", low, high) : "no interval";
  if (comparison.verdict == Verdict::same) {
    return fmt::format("{} is as fast as {}, within {:g}% (speed-up {}x, {})", comparison.contender,
                       comparison.baseline, 100 * comparison.threshold, ratio, interval);
  }
  if (comparison.verdict == Verdict::inconclusive) {
    const std::string rounds = describe_missing_rounds(comparison);
    const std::string size =
        may_be_slower(comparison) ? "maybe " + ratio + "x slower" : "speed-up " + ratio + "x";
    return fmt::format("{} against {} is inconclusive ({}, {})", comparison.contender,
                       comparison.baseline, size, rounds.empty() ? interval : rounds);
  }
  return fmt::format("{} is {}x {} than {} ({})", comparison.contender, ratio,
                     name_of(comparison.verdict), comparison.baseline, interval);
}

/// `all` is sorted by speed-up, and has no outputs that differ.
std::string verdicts_sentence(const std::vector<const Comparison*>& all, std::size_t cases) {
  const Comparison& worst = *all.front();
  const Comparison& best = *all.back();
  if (all.size() == 1) return verdict_clause(best) + outputs_clause(best) + ".";
  const auto with = [&](Verdict verdict) {
    return std::ranges::count(all, verdict, &Comparison::verdict);
  };
  const bool one_pair = std::ranges::all_of(all, [&](auto* other) {
    return other->contender == best.contender && other->baseline == best.baseline;
  });
  const bool checked = std::ranges::all_of(all, [](auto* one) { return one->outputs.has_value(); });
  const char* ending = checked ? "; the outputs agree." : ".";
  const bool slower = with(Verdict::slower) == std::ssize(all);
  if (one_pair && (slower || with(Verdict::faster) == std::ssize(all))) {
    return fmt::format("{} is {}x to {}x {} than {} across {}{}", best.contender,
                       speedup_figures(slower ? best : worst).ratio,
                       speedup_figures(slower ? worst : best).ratio, name_of(best.verdict),
                       best.baseline, counted(all.size(), "case"), ending);
  }
  if (cases == 1 && best.verdict == Verdict::faster) {
    return fmt::format("{}, the largest of {}{}.", verdict_clause(best),
                       counted(all.size(), "speed-up"), outputs_clause(best));
  }
  std::vector<std::string> parts;
  for (const Verdict verdict :
       {Verdict::faster, Verdict::slower, Verdict::same, Verdict::inconclusive}) {
    if (with(verdict) == 0) continue;
    std::string part = fmt::format("{}{} in {}", verdict == Verdict::same ? "the " : "",
                                   name_of(verdict), with(verdict));
    if (parts.empty()) part += " of " + counted(all.size(), one_pair ? "case" : "comparison");
    if (verdict == Verdict::faster || verdict == Verdict::slower) {
      const Comparison* furthest =
          verdict == Verdict::slower
              ? *std::ranges::find(all, verdict, &Comparison::verdict)
              : *std::ranges::find(all.rbegin(), all.rend(), verdict, &Comparison::verdict);
      part += fmt::format(" (by {}{}x)", with(verdict) > 1 ? "up to " : "",
                          speedup_figures(*furthest).ratio);
    }
    parts.push_back(std::move(part));
  }
  const std::string last = parts.back();
  parts.pop_back();
  const std::string subject = one_pair
                                  ? fmt::format("Against {}, {} is", best.baseline, best.contender)
                                  : "Against their baselines, the contenders are";
  return fmt::format("{} {}{}{}{}", subject, join(parts, ", "), parts.empty() ? "" : " and ", last,
                     ending);
}

/// Says what the verdicts are on, unless that is the usual latency.
std::string aim_of(const std::vector<const Comparison*>& verdicts) {
  std::set<std::string> aims;
  for (const Comparison* one : verdicts) {
    const bool tail = percentile_of(one->statistic).has_value();
    aims.insert(tail ? fmt::format("{} {}", name_of(one->statistic), one->metric) : one->metric);
  }
  if (aims == std::set<std::string>{"latency"}) return {};
  return fmt::format("That is by {}.", join(std::vector(aims.begin(), aims.end()), " or "));
}

/// Gives no ratio, since a wrong answer can be had at any speed.
std::string differing_sentence(const std::vector<const Comparison*>& all) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> names;
  for (const Comparison* one : all) {
    if (std::ranges::count(names, one->contender) == 0) names.push_back(one->contender);
  }
  const bool one_baseline = std::ranges::all_of(
      all, [&](const Comparison* one) { return one->baseline == all[0]->baseline; });
  const bool several = names.size() > 1;
  const std::string rows = all.size() == 1 ? describe_rows_agreeing(*all[0]->outputs) : "";
  std::string subject = counted(names.size(), "contender");
  if (names.size() <= most_named) {
    subject = names.back();
    names.pop_back();
    if (several) subject = join(names, ", ") + " and " + subject;
  }
  return fmt::format("The outputs of {} differ from those of {}{}, so {} speed does not count.",
                     subject, one_baseline ? all[0]->baseline : "the baselines",
                     rows.empty() ? "" : " (" + rows + ")", several ? "their" : "its");
}

std::string soak_sentence(const TimedRow& timed, const Environment& environment) {
  const Soak& soak = *timed.row->soak;
  return fmt::format(
      "In a soak of {} on {}, {}{}.", format_duration(timed.one->measuring_time),
      describe_device(timed.row->device, environment),
      soak.changed_passes == 0 ? "every result was identical"
                               : fmt::format("{} results changed", soak.changed_passes),
      soak.slowdown ? fmt::format(" and throughput moved by {:+.1f}%", -100 * *soak.slowdown) : "");
}

/// States the best rates of arithmetic and of memory, or nothing if there is neither.
std::string rates_sentence(const std::vector<TimedRow>& rows, const Environment& environment) {
  std::vector<std::string> parts;
  for (const bool arithmetic : {true, false}) {
    const auto rate = [&](const TimedRow& timed) {
      const auto& efficiency = timed.row->efficiency;
      // Only a rate within the ceiling counts, since a cache may have flattered a higher one.
      if (!efficiency || !efficiency->share || efficiency->share > 1 ||
          efficiency->flops.has_value() != arithmetic)
        return 0.0;
      return (arithmetic ? efficiency->flops_per_second : efficiency->bytes_per_second).value_or(0);
    };
    const TimedRow best = std::ranges::max(rows, {}, rate);
    if (rate(best) <= 0) continue;
    parts.push_back(fmt::format("{} in {}", describe_rate(*best.row->efficiency),
                                param(best.one->params, "op")));
  }
  if (parts.empty()) return {};
  return fmt::format("{} reaches {}.", describe_device(rows[0].row->device, environment),
                     join(parts, " and "));
}

std::string row_subject(const TimedRow& timed) {
  if (timed.one->kind == CaseKind::ops) return timed.one->name;
  const bool alone = timed.one->contenders.size() == 1 && !timed.row->target.empty();
  return alone ? short_name(timed.row->target) : timed.row->name;
}

/// Speaks of cases without a comparison. It gives no ratio, since none was judged.
std::string levels_sentence(const std::vector<TimedRow>& rows, const Environment& environment) {
  const TimedRow& first = rows[0];
  const bool load = first.one->kind == CaseKind::load;
  const bool one_job = std::ranges::all_of(rows, [&](const TimedRow& timed) {
    return timed.one->kind == first.one->kind && timed.one->entry == first.one->entry;
  });
  const bool lone =
      std::ranges::all_of(rows, [](auto& timed) { return timed.one->contenders.size() == 1; });
  if (rows.size() == 1 && first.row->soak) return soak_sentence(first, environment);
  if (one_job && lone && first.one->kind == CaseKind::ops) {
    if (std::string text = rates_sentence(rows, environment); !text.empty()) return text;
  }
  const TimedRow peak =
      std::ranges::max(rows, {}, [](const TimedRow& timed) { return timed.row->throughput; });
  if (one_job && lone && load && peak.row->throughput) {
    return fmt::format("{} serves {}{} requests a second, with a {} latency of {} at {}.",
                       row_subject(peak), rows.size() > 1 ? "up to " : "",
                       format_quantity(*peak.row->throughput), name_of(judged_statistic(*peak.one)),
                       peak.time_text(), peak.one->name);
  }
  if (rows.size() == 1) {
    return fmt::format(
        "{} takes a {} of {} a {}.", row_subject(first), name_of(judged_statistic(*first.one)),
        first.time_text(),
        load ? "request" : "call on " + describe_device(first.row->device, environment));
  }
  const auto [least, most] = std::ranges::minmax(rows, {}, &TimedRow::time);
  const Statistic statistic = judged_statistic(*first.one);
  const bool one_statistic = std::ranges::all_of(
      rows, [&](const TimedRow& timed) { return judged_statistic(*timed.one) == statistic; });
  const bool one_case = rows.back().one == first.one;
  const auto where = [&](const TimedRow& timed) {
    if (one_case) return timed.row->name;
    return lone ? timed.one->name : timed.one->name + ", " + timed.row->name;
  };
  return fmt::format("Across {}, {} latency runs from {} ({}) to {} ({}).",
                     counted(rows.size(), one_case ? "contender"
                                          : lone   ? "case"
                                                   : "measurement"),
                     one_statistic ? name_of(statistic) : "median or mean", least.time_text(),
                     where(least), most.time_text(), where(most));
}

std::string state_verdicts(CaseList cases, const Environment& environment) {
  std::vector<const Comparison*> verdicts;
  std::vector<const Comparison*> differing;
  // A contender that is wrong in one case is not the winner of the others.
  std::set<std::pair<std::optional<std::string>, std::string>> wrong;
  for (const CaseResult* one : cases) {
    for (const Comparison& comparison : one->comparisons) {
      if (!speaks_for_outputs(comparison) || !outputs_differ(comparison)) continue;
      differing.push_back(&comparison);
      wrong.emplace(one->entry, comparison.contender);
    }
  }
  const CaseResult* compared = nullptr;
  std::vector<TimedRow> rows;
  for (const CaseResult* one : cases) {
    for (const Comparison& comparison : one->comparisons) {
      if (comparison.metric != judged_metric(*one) ||
          wrong.contains({one->entry, comparison.contender}))
        continue;
      verdicts.push_back(&comparison);
      compared = one;
    }
    for (const ContenderResult& row : one->contenders) {
      const Metric* latency = row.metric("latency");
      if (latency != nullptr && latency->median > 0)
        rows.push_back({one, &row, judged_figure(*one, row, "latency")});
    }
  }
  std::ranges::stable_sort(verdicts, {}, &Comparison::speedup);
  if (verdicts.empty() && !differing.empty()) return differing_sentence(differing);
  if (verdicts.empty() && !cases.empty() && cases[0]->kind == CaseKind::compare)
    return "No case could be compared.";
  if (verdicts.empty())
    return rows.empty() ? "Nothing was measured." : levels_sentence(rows, environment);
  std::string sentence = verdicts_sentence(verdicts, cases.size());
  if (!differing.empty()) sentence += " " + differing_sentence(differing);
  if (const std::string aim = aim_of(verdicts); !aim.empty()) sentence += " " + aim;
  // A verdict from one case of several must not read as true of them all.
  if (verdicts.size() == 1 && cases.size() > 1)
    return fmt::format("In {}, {}", compared->name, sentence);
  return sentence;
}

}  // namespace

std::string state_answer(CaseList cases, const Environment& environment) {
  if (cases.size() == 1 && cases[0]->tuning) return state_tuning(*cases[0], *cases[0]->tuning);
  // One fixed load has no best point, and its verdicts are the answer.
  const bool one_comparison =
      cases.size() == 1 && !cases[0]->comparisons.empty() && !is_capacity_search(*cases[0]);
  const std::string best = one_comparison ? "" : state_best_load(cases);
  if (best.empty()) return state_verdicts(cases, environment);
  const bool compares =
      std::ranges::any_of(cases, [](auto* one) { return !one->comparisons.empty(); });
  return compares ? best + " " + state_verdicts(cases, environment) : best;
}

std::string state_answer(const Result& result) {
  if (result.contrast && result.cases.empty()) return "No case is on both sides.";
  std::vector<const CaseResult*> cases;
  for (const CaseResult& one : result.cases) cases.push_back(&one);
  return state_answer(cases, result.environment);
}

std::vector<std::string> state_caveats(const Result& result) {
  std::size_t rows = 0;
  std::size_t failed_rows = 0;
  std::size_t wrong_rows = 0;
  std::size_t requests = 0;
  std::size_t failed_requests = 0;
  std::size_t differing = 0;
  bool unpaired = false;
  for (const CaseResult& one : result.cases) {
    for (const ContenderResult& row : one.contenders) {
      ++rows;
      failed_rows += row.status == Status::failed ? 1 : 0;
      wrong_rows +=
          (row.check && !row.check->agree) || (row.soak && row.soak->changed_passes > 0) ? 1 : 0;
      if (!row.requests) continue;
      failed_requests += static_cast<std::size_t>(row.requests->failed);
      requests += static_cast<std::size_t>(row.requests->ok) +
                  static_cast<std::size_t>(row.requests->failed);
    }
    for (const Comparison& comparison : one.comparisons) {
      unpaired = unpaired || !comparison.paired;
      if (speaks_for_outputs(comparison) && outputs_differ(comparison)) ++differing;
    }
  }
  std::vector<std::string> caveats;
  if (!result.complete) caveats.emplace_back(partial_notice);
  if (failed_rows > 0)
    caveats.push_back(
        fmt::format("{} of {} could not be measured.", failed_rows, counted(rows, "row")));
  if (differing > 0)
    caveats.push_back(
        fmt::format("Outputs differ from the baseline's in {}.", counted(differing, "comparison")));
  if (wrong_rows > 0)
    caveats.push_back(
        fmt::format("{} gave a wrong or changing result.", counted(wrong_rows, "row")));
  if (failed_requests > 0) {
    caveats.push_back(fmt::format("{} of {} failed; latencies are of the others.", failed_requests,
                                  counted(requests, "request")));
  }
  for (const CaseResult& one : result.cases) {
    const std::string remark(remark_on_unchecked_answers(one));
    if (!remark.empty() && std::ranges::count(caveats, remark) == 0) caveats.push_back(remark);
  }
  if (unpaired)
    caveats.emplace_back(
        "Unpaired comparisons did not take turns, so drift counts as a difference.");
  return caveats;
}

}  // namespace infermeter
