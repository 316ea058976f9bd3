#pragma once

#include "model/result.hpp"
#include "report/tables/table.hpp"

// These say what `--layers` found. Each is empty for a case without it.
namespace infermeter {

/// Gives, for each contender, the few layers that explain most of its difference from the baseline
/// and the totals by kind. Without a comparison it gives the slowest layers.
[[nodiscard]] Paragraphs layer_paragraphs(const CaseResult& one);

/// Says how much of the time was matched.
[[nodiscard]] std::string describe_matching(const Comparison& comparison);
/// Says where the error jumps. It is empty unless the outputs differ.
[[nodiscard]] std::string describe_error_jump(const Comparison& comparison);
/// Lists all of a contender's layers, the slowest first.
[[nodiscard]] Table layer_table(const ContenderResult& row);

}  // namespace infermeter
