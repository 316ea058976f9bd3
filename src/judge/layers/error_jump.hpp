#pragma once

#include <functional>
#include <span>
#include <vector>

#include "model/layer_output.hpp"
#include "model/layers.hpp"

namespace infermeter {

/// Holds the tensors from inside two contenders against each other, in the baseline's order.
class ErrorTrail {
 public:
  /// Reads one of the contender's tensors again, with no other made an output.
  using ReadAlone = std::function<std::vector<LayerOutput>(const std::string& key)>;

  /// The trail refers to both lists.
  ErrorTrail(std::span<const LayerOutput> baseline, std::span<const LayerOutput> contender);

  [[nodiscard]] std::vector<LayerError> errors() const;
  /// Reading every tensor keeps a runtime from fusing, so a jump counts only if it is still there
  /// when its tensor is read alone.
  [[nodiscard]] std::optional<ErrorJump> first_jump(double tolerance, bool is_narrow,
                                                    const ReadAlone& read_alone) const;

 private:
  struct Point {
    const LayerOutput* baseline;
    double error;
  };
  std::vector<Point> points_;
};

}  // namespace infermeter
