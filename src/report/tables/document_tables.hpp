#pragma once

#include <span>

#include "base/limits.hpp"
#include "model/metrics.hpp"
#include "report/gate_summary.hpp"
#include "report/tables/table.hpp"

// Markdown and the page show these tables. One that takes several cases names them in a column.
namespace infermeter {

/// Gives each contender's level, verdict and rates, and the levels of the main ones of `metrics`.
[[nodiscard]] Table answer_table(std::span<const CaseResult* const> cases,
                                 std::span<const MetricInfo> metrics = metric_table);
/// Gives the verdicts on every metric but latency, which `answer_table` leaves out.
[[nodiscard]] Table other_verdicts_table(std::span<const CaseResult* const> cases);
[[nodiscard]] Table failure_table(std::span<const CaseResult* const> cases);

[[nodiscard]] Table percentile_table(const CaseResult& one);
[[nodiscard]] Table agreement_table(const CaseResult& one);
/// Says how many calls and rows were compared, with any accuracy and the worst element.
[[nodiscard]] Table extent_table(std::span<const CaseResult* const> cases);
[[nodiscard]] Table worst_rows_table(std::span<const CaseResult* const> cases);
[[nodiscard]] Table request_table(const CaseResult& one);
/// Gives the medians of each turn of the conversations, and the tokens of its average request.
[[nodiscard]] Table turn_table(const CaseResult& one, std::int64_t most_turns = limits::turns);
[[nodiscard]] Table conversion_table(const CaseResult& one);
/// Says what each contender is, and what it cost to start.
[[nodiscard]] Table setup_table(const CaseResult& one);

[[nodiscard]] Table gate_table(std::span<const CaseGate> gates);
[[nodiscard]] Table contrast_table(const Contrast& contrast);
[[nodiscard]] Table unmatched_table(const Contrast& contrast);

}  // namespace infermeter
