#pragma once

#include <string>

#include "model/result.hpp"

// Reports and gates share these words for how well outputs agree. Each is empty where the result
// does not have the figures.
namespace infermeter {

[[nodiscard]] inline bool outputs_differ(const Comparison& comparison) {
  return comparison.outputs && !comparison.outputs->agree;
}

/// Gives "labels 71 of 72". The rule `close` needs no count unless some row fails it.
[[nodiscard]] std::string describe_rows_agreeing(const Agreement& agreement);
/// Says how much was checked: "71 of 72 rows agree by labels, in 14 calls".
[[nodiscard]] std::string describe_extent(const Agreement& agreement);
/// Gives "90.3% against 91.7% on 72 rows: -1.4 points [-7.5, +3.7]".
[[nodiscard]] std::string describe_accuracy(const Agreement& agreement);
/// Gives "'y' [0, 4, 17]: 0 against 0.93".
[[nodiscard]] std::string describe_worst_element(const Agreement& agreement);

}  // namespace infermeter
