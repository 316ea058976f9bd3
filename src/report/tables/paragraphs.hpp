#pragma once

#include <span>

#include "model/metrics.hpp"
#include "model/result.hpp"
#include "report/tables/table.hpp"

// These functions decide what the terminal says. Of a result's metrics, they show those that
// `metrics` lists, the first of which is latency.
namespace infermeter {

using Metrics = std::span<const MetricInfo>;

[[nodiscard]] Paragraphs result_paragraphs(const Result& result, Metrics metrics = metric_table);

/// Gives a line for each cause that left verdicts of these cases inconclusive.
[[nodiscard]] Paragraph doubt_lines(std::span<const CaseResult> cases);

/// Says how much was checked, in one line if that is the same for all contenders.
void add_output_remarks(Paragraph& lines, const CaseResult& one);

/// Gives the answer first, and then the figures behind it.
[[nodiscard]] Paragraphs run_paragraphs(const CaseResult& one, const Environment& environment,
                                        Metrics metrics);
/// Gives the figures and the verdicts of each size.
[[nodiscard]] Paragraphs ops_paragraphs(std::span<const CaseResult> cases,
                                        const Environment& environment, Metrics metrics);
/// Gives a table for each metric, and then the totals and the failures.
[[nodiscard]] Paragraphs load_paragraphs(const CaseResult& one, Metrics metrics);
/// Gives one table across the loads of one command, and the best of them that meets the limits.
[[nodiscard]] Paragraphs sweep_paragraphs(std::span<const CaseResult* const> cases);
/// Gives the outcome, and about ten points of the timeline.
[[nodiscard]] Paragraph soak_paragraph(const CaseResult& one, const Environment& environment);
/// Gives a table for each metric that was compared, with a row for each case.
[[nodiscard]] Paragraphs compare_paragraphs(std::span<const CaseResult> cases);
/// Lists the cases that are on one side only, and what differs in the environment.
[[nodiscard]] Paragraphs contrast_paragraphs(const Contrast& contrast);

}  // namespace infermeter
