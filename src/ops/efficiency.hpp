#pragma once

#include <cstdint>
#include <span>

#include "model/result.hpp"
#include "ops/catalog.hpp"

namespace infermeter::ops {

struct Point {
  const OpInfo* op;
  std::int64_t dim;

  bool operator==(const Point&) const = default;
};

/// Returns the case whose rate is the ceiling for `resource`: large enough to leave the cache and
/// to fill the device.
[[nodiscard]] Point ceiling_point(const OpInfo& op, bool on_gpu, std::int64_t cache_bytes);

/// Up to twice the cache's size, a good part of the data is still found in it.
[[nodiscard]] inline bool fits_cache(double bytes, std::int64_t cache_bytes) {
  return bytes <= 2 * static_cast<double>(cache_bytes);
}

/// Adds each measured row's rate, its share of the best ceiling among `cases`, and what bounds it.
void add_efficiency(std::span<CaseResult> cases, std::int64_t cache_bytes);

}  // namespace infermeter::ops
