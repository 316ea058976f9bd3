#pragma once

namespace infermeter {

/// Returns the quantile of Student's t distribution. It has a file of its own because Boost.Math is
/// slow to compile.
[[nodiscard]] double student_quantile(double probability, double degrees_of_freedom);

}  // namespace infermeter
