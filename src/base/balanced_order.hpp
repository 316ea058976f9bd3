#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/random.hpp"

namespace infermeter {

/// Draws the order of turns. In every `count` rounds, each contender has each place once.
class BalancedOrder {
 public:
  BalancedOrder(std::size_t count, Random& random) : count_(count), random_(random) {}

  [[nodiscard]] std::vector<std::size_t> next() {
    if (block_.empty()) {
      std::vector<std::size_t> order(count_);
      std::iota(order.begin(), order.end(), 0);
      random_.shuffle(order);
      for (std::size_t i = 0; i < count_; ++i) {
        block_.push_back(order);
        std::rotate(order.begin(), order.begin() + 1, order.end());
      }
      random_.shuffle(block_);
    }
    std::vector<std::size_t> order = std::move(block_.back());
    block_.pop_back();
    return order;
  }

 private:
  std::size_t count_;
  Random& random_;
  std::vector<std::vector<std::size_t>> block_;
};

}  // namespace infermeter
