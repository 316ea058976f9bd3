#pragma once

#include "app/observer.hpp"
#include "app/resolution.hpp"
#include "judge/output_judge.hpp"
#include "model/result.hpp"
#include "plan/inputs.hpp"

namespace infermeter {

/// This is a run whose files have been read and whose contenders are resolved.
struct PreparedRun {
  RunPlan plan;  ///< `--data` has been added to its cases.
  InputFiles files;
  Resolution resolution;
  UserRule user_rule;
  Result header;
  std::vector<ModelInfo> sources;  ///< Exported models lose their examples, so these keep them.
};

[[nodiscard]] PreparedRun prepare_run(const RunPlan& asked, Observer& observer);

using InputsHook = std::function<void(const ResolvedInputs&)>;
/// Measures contenders that have been converted. `on_inputs` hears what each is given.
[[nodiscard]] Result measure_models(const PreparedRun& run, Observer& observer,
                                    const InputsHook& on_inputs = {});

/// Refuses files that are missing or unfit, and returns a digest of their content.
[[nodiscard]] std::string check_models(const RunPlan& plan, Observer& observer);

/// Carries out `infermeter run`. Throws `Error` for bad input that stops it from starting; a
/// contender's failure is a row in the result.
[[nodiscard]] Result run_models(const RunPlan& asked, Observer& observer);

}  // namespace infermeter
