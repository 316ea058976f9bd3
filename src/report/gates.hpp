#pragma once

#include <string>
#include <vector>

#include "core/result.hpp"

namespace infermeter {

/// One message for each comparison whose outputs differ or could not be compared.
[[nodiscard]] std::vector<std::string> check_agreement(const Result& result);

/// One message for each soak whose result changed between passes.
[[nodiscard]] std::vector<std::string> check_soaks(const Result& result);

/// One message for each contender of which more than `allowed` of the requests failed.
[[nodiscard]] std::vector<std::string> check_error_rates(const Result& result, double allowed);

}  // namespace infermeter
