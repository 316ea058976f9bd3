#pragma once

#include <span>

#include "model/result.hpp"
#include "report/tables/sheet.hpp"

// The cases' figures as tables. What was not measured has no cell.
namespace infermeter {

/// A row for each contender of each case; the cases are named if there are several.
[[nodiscard]] Sheet answer_sheet(std::span<const CaseResult* const> cases);
/// Every metric's percentiles.
[[nodiscard]] Sheet percentile_sheet(const CaseResult& one);
[[nodiscard]] Sheet agreement_sheet(const CaseResult& one);
[[nodiscard]] Sheet request_sheet(const CaseResult& one);
[[nodiscard]] Sheet failure_sheet(std::span<const CaseResult* const> cases);
[[nodiscard]] Sheet conversion_sheet(const CaseResult& one);
/// What each contender is, and what it cost to start.
[[nodiscard]] Sheet setup_sheet(const CaseResult& one);

}  // namespace infermeter
