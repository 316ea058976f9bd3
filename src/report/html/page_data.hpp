#pragma once

#include "formats/archive.hpp"
#include "model/metrics.hpp"
#include "report/sources.hpp"

namespace infermeter {

/// Returns what the page's script lays out, as one object for each result. All wording and every
/// table is made here, so that the page says what the terminal says.
[[nodiscard]] Json page_data(Sources sources);

/// Returns all that the page's script knows about metrics.
[[nodiscard]] Json metrics_data(std::span<const MetricInfo> metrics);

}  // namespace infermeter
