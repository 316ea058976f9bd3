#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>

namespace infermeter::load {

/// Compares the lengths that requests were meant to have with those that the server counted.
struct LengthCheck {
  std::int64_t requests = 0;
  std::int64_t asked = 0;
  std::int64_t counted = 0;
  std::int64_t missed = 0;    ///< So many requests had another length.
  std::int64_t distance = 0;  ///< This is the sum of their differences, without signs.

  void add(std::optional<std::int64_t> wanted, std::optional<std::int64_t> found) {
    if (!wanted || !found) return;
    ++requests;
    asked += *wanted;
    counted += *found;
    missed += *wanted != *found ? 1 : 0;
    distance += std::abs(*wanted - *found);
  }
  [[nodiscard]] double each(std::int64_t total) const {
    return static_cast<double>(total) / static_cast<double>(requests);
  }
};

}  // namespace infermeter::load
