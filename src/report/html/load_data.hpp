#pragma once

#include "formats/archive.hpp"

// These add to the page's data what load.js draws.
namespace infermeter {

/// Adds a server's p95 of each metric, and the blocks of its search for capacity.
void add_load_data(const ContenderResult& row, Json& data);
/// Adds the case's limits, and the worst pairs of replies.
void add_load_data(const CaseResult& one, Json& data);

}  // namespace infermeter
