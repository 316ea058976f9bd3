#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace infermeter {

struct CaseFlags {
  std::vector<std::string> shapes;
  std::vector<std::string> files;
  std::vector<std::string> batches;
  std::vector<std::string> image_sizes;
};

/// Lists of shapes for different inputs advance together; the result is crossed with the image
/// sizes and the batch sizes.
[[nodiscard]] std::vector<CasePlan> expand_cases(const CaseFlags& flags);

}  // namespace infermeter
