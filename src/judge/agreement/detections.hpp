#pragma once

#include <array>
#include <optional>
#include <vector>

#include "judge/agreement/rules.hpp"

namespace infermeter {

struct Detection {
  std::array<double, 4> corners{};  ///< They are the left, top, right and bottom.
  double score = 1;
  double label = 0;
};

/// These are both sides' detections in one image.
struct Detections {
  std::vector<Detection> baseline;
  std::vector<Detection> contender;
  /// Duplicates have not been suppressed yet, so one box may stand for several.
  bool raw = false;
  std::optional<std::string> fault;  ///< It says why the two sides cannot be matched.
};

/// Reads the usual forms of a detector's outputs, and returns nothing for any other.
[[nodiscard]] std::vector<Detections> read_detections(const RowOutputs& row);

}  // namespace infermeter
