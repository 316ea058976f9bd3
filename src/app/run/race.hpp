#pragma once

#include <functional>

#include "model/result.hpp"
#include "plan/plan.hpp"

namespace infermeter {

/// Holds a function in this process, which has been called once already.
struct RacedFunction {
  std::string name;
  std::function<void()> call;
  std::vector<Tensor> outputs;
  std::optional<std::string> precision;
};

struct RacePlan : WorkerPlan {
  std::optional<int> gpu;  ///< The calls queue their work on this GPU.
  Timing timing = Timing::compute;
  std::int64_t items = 1;
  Settings versions;
};

/// Has the functions take turns on this thread. `between_rounds` and the calls may throw anything
/// but `Error` to end it.
[[nodiscard]] Result race(const RacePlan& plan, const std::vector<RacedFunction>& functions,
                          const std::function<void()>& between_rounds);

}  // namespace infermeter
