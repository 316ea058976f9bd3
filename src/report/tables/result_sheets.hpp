#pragma once

#include <span>

#include "report/gate_summary.hpp"
#include "report/tables/sheet.hpp"

// The tables that speak of a whole result.
namespace infermeter {

[[nodiscard]] Sheet gate_sheet(std::span<const CaseGate> gates);
[[nodiscard]] Sheet contrast_sheet(const Contrast& contrast);
[[nodiscard]] Sheet unmatched_sheet(const Contrast& contrast);

}  // namespace infermeter
