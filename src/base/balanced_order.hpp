#pragma once

#include <vector>

#include "base/random.hpp"

namespace infermeter {

/// Draws the order of turns. In every `count` rounds, each contender has each place once.
class BalancedOrder {
 public:
  BalancedOrder(std::size_t count, Random& random) : count_(count), random_(random) {}
  [[nodiscard]] std::vector<std::size_t> next();

 private:
  std::size_t count_;
  Random& random_;
  std::vector<std::vector<std::size_t>> block_;
};

}  // namespace infermeter
