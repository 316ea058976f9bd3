#pragma once

#include "model/result.hpp"
#include "report/tables/table.hpp"

// These say what `tune` tried, and what it chose.
namespace infermeter {

/// Says in a sentence or two what the search of a case with `tuning` came to.
[[nodiscard]] std::string state_tuning(const CaseResult& one, const Tuning& tuning);
/// Lists the candidates that were tried, the fastest first, and then the others.
[[nodiscard]] Table candidate_table(const Tuning& tuning);
/// Gives the candidates, the answer and the files that were kept. It is empty without `tuning`.
[[nodiscard]] Paragraphs tuning_paragraphs(const CaseResult& one);

}  // namespace infermeter
