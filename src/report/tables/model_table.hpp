#pragma once

#include <string>

#include "model/result.hpp"

namespace infermeter {

/// One case of `infermeter run`: the answer first, then the figures behind it.
[[nodiscard]] std::string render_model_case(const CaseResult& result,
                                            const Environment& environment, std::size_t width);

}  // namespace infermeter
