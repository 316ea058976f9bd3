#pragma once

#include <optional>
#include <string>

#include "model/result.hpp"

namespace infermeter {

/// The first thing in `result` that no measurement could have produced.
[[nodiscard]] std::optional<std::string> find_contradiction(const Result& result);

}  // namespace infermeter
