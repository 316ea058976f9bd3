#pragma once

#include "formats/archive.hpp"
#include "report/sources.hpp"

namespace infermeter {

/// What the page's script lays out: a list with one object for each result. All wording and every
/// table is made here, so that the page says what the terminal says.
[[nodiscard]] Json page_data(Sources sources);

}  // namespace infermeter
