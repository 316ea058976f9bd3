#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "judge/agreement.hpp"
#include "model/metrics.hpp"
#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// What a command knows about a case that the rows do not show.
struct ComparisonSetup {
  std::size_t baseline = 0;  ///< The rows after this one are compared with it.
  bool paired = true;
  bool host_is_busy = false;
  std::map<std::size_t, OutputCheck> outputs;  ///< The key is the index of the contender's row.
  std::vector<MetricInfo> also_judged;         ///< These are judged beside the table's choice.

  // Warnings end with these: the flags that give more rounds, and how `load` could take turns.
  std::string rounds_flags = "--max-time or --iterations";
  std::string pairing_advice;

  // Only `compare` sets these. The first says, for the baseline and then for the contender, whether
  // each round stands for a whole run.
  std::array<bool, 2> rounds_are_runs{};
  bool shares_a_run = false;
};

/// Says whether contenders get a verdict on `metric` in a case of this kind.
[[nodiscard]] bool gets_verdict(const MetricInfo& metric, const OpenEnum<CaseKind>& kind);

/// Compares the rounds of the case's rows, and adds the comparisons and the warnings about them.
/// Every command gets its verdicts here.
void add_comparisons(CaseResult& result, const Judging& judging, const ComparisonSetup& setup);

/// Gives the comparison what was found of the outputs, and the case the warnings about that.
void add_outputs(CaseResult& result, Comparison& comparison, const OutputCheck& check);

/// Says whether the figure that is judged could be worse, had all the row's requests ended.
[[nodiscard]] bool is_flattered_by_unfinished(const ContenderResult& row, const std::string& metric,
                                              Statistic statistic);

/// Dropping its hard requests makes a server look fast, so one that does is never called as fast.
[[nodiscard]] bool fails_much_more(const ContenderResult& row, const ContenderResult& other);

/// Takes the verdict away, because the two sides did not do the same work.
void withhold(Comparison& comparison, std::string reason);

}  // namespace infermeter
