#include "base/balanced_order.hpp"

#include <algorithm>
#include <numeric>

namespace infermeter {

std::vector<std::size_t> BalancedOrder::next() {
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

}  // namespace infermeter
