#pragma once

#include "cli/job.hpp"

namespace infermeter {

/// Works like `carry_out`, but as one of the ranks where `mpirun` or `srun` has started several.
/// Only the first prints and saves, and `prepare`, which returns its last step, is called for that
/// one alone.
[[nodiscard]] int carry_out_together(
    Arguments arguments, Plan plan,
    const std::function<FinishHook(Arguments&, Plan&)>& prepare = {});

}  // namespace infermeter
