#pragma once

#include <span>
#include <vector>

#include "model/model_info.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// One input of a case, as each model and the flags know it.
struct Slot {
  std::vector<const InputSpec*> specs;  ///< By model; null where a model lacks it.
  const InputRequest* request = nullptr;
};

/// Lines up the models' inputs, by name where the names are shared and otherwise by position, and
/// attaches each request to its input.
[[nodiscard]] std::vector<Slot> line_up_inputs(std::span<const ModelInfo* const> models,
                                               std::span<const InputRequest> requests);

}  // namespace infermeter
