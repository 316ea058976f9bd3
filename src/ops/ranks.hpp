#pragma once

#include <span>
#include <string>

#include "model/result.hpp"

namespace infermeter::ops {

struct RankResult {
  std::string host;
  Result result;
};

/// Returns one result with every rank's rows in each case, and a warning wherever a device or a
/// link is slow among its like. A case that a rank has not reached lacks its rows.
[[nodiscard]] Result merge_ranks(std::span<const RankResult> ranks);

}  // namespace infermeter::ops
