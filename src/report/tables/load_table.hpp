#pragma once

#include <string>

#include "model/result.hpp"

namespace infermeter {

/// One case of `infermeter load`: the answer, the figures of streaming, the totals, and the
/// failures.
[[nodiscard]] std::string render_load_case(const CaseResult& result, std::size_t width);

}  // namespace infermeter
