#pragma once

#include <cstddef>
#include <vector>

#include "model/tensor.hpp"
#include "sys/descriptor.hpp"

namespace infermeter {

/// Holds outputs until the other side's arrive. Those that exceed `room` wait in a temporary file,
/// as all of a contender's rows must when the contenders run one after another.
class OutputStore {
 public:
  struct Receipt {
    std::vector<Tensor> outputs;  ///< They have no data if that is in the file.
    std::vector<std::size_t> sizes;
    std::size_t offset = 0;
    bool on_disk = false;
  };

  explicit OutputStore(std::size_t room = std::size_t{256} << 20U) : room_(room) {}

  [[nodiscard]] Receipt put(std::vector<Tensor> outputs);
  /// Brings the outputs into memory if they are not there. They stay in the receipt.
  const std::vector<Tensor>& read(Receipt& receipt);
  /// Takes outputs that were read from the file out of memory again.
  static void put_back(Receipt& receipt);
  void drop(const Receipt& receipt);

 private:
  std::size_t room_;
  std::size_t held_ = 0;
  Descriptor file_;
  std::size_t file_size_ = 0;
  std::size_t on_disk_ = 0;  ///< When no outputs are left in the file, it is closed.
};

}  // namespace infermeter
