#pragma once

#include <cstddef>
#include <vector>

namespace infermeter {

/// Empties the caches of the cores that the process may use when this is made. It reads twice as
/// much as they hold; writing would leave the next call to pay for the write-back.
class CacheSweeper {
 public:
  CacheSweeper();
  void sweep() const;

 private:
  void read_scratch() const;

  std::vector<std::byte> scratch_;
  std::vector<int> cpus_;
};

}  // namespace infermeter
