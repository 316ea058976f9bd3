#pragma once

#include <cstdint>
#include <string>

#include "base/spelling.hpp"

namespace infermeter {

// Each line gives a warning's name in C++ and its stable code in results. docs/results.md and
// docs/compare.md say what they mean.
#define INFERMETER_WARNINGS(X)                    \
  X(baseline_failed, "baseline-failed")           \
  X(baseline_random, "baseline-random")           \
  X(bimodal, "bimodal")                           \
  X(calibrated_on_noise, "calibrated-on-noise")   \
  X(call_waits, "call-waits")                     \
  X(client_saturated, "client-saturated")         \
  X(client_suspended, "client-suspended")         \
  X(control_input, "control-input")               \
  X(inputs_not_varied, "inputs-not-varied")       \
  X(copy_bound, "copy-bound")                     \
  X(cpu_nodes, "cpu-nodes")                       \
  X(drift_unknown, "drift-unknown")               \
  X(drifting, "drifting")                         \
  X(duplicate, "duplicate")                       \
  X(failures_differ, "failures-differ")           \
  X(few_rounds, "few-rounds")                     \
  X(few_samples, "few-samples")                   \
  X(gpu_shared, "gpu-shared")                     \
  X(gpu_unused, "gpu-unused")                     \
  X(host_busy, "host-busy")                       \
  X(image_size, "image-size")                     \
  X(input_changed, "input-changed")               \
  X(inputs_differ, "inputs-differ")               \
  X(key_unencrypted, "key-unencrypted")           \
  X(launch_bound, "launch-bound")                 \
  X(layers_inflated, "layers-inflated")           \
  X(lengths_differ, "lengths-differ")             \
  X(lengths_missed, "lengths-missed")             \
  X(means_disagree, "means-disagree")             \
  X(means_only, "means-only")                     \
  X(medians_disagree, "medians-disagree")         \
  X(metric_missing, "metric-missing")             \
  X(no_capacity, "no-capacity")                   \
  X(no_effect, "no-effect")                       \
  X(no_gpu_work, "no-gpu-work")                   \
  X(no_steady_state, "no-steady-state")           \
  X(no_usage, "no-usage")                         \
  X(not_compiled, "not-compiled")                 \
  X(not_profiled, "not-profiled")                 \
  X(not_saved, "not-saved")                       \
  X(other_gpu, "other-gpu")                       \
  X(outputs_differ, "outputs-differ")             \
  X(outputs_nan, "outputs-nan")                   \
  X(outputs_not_compared, "outputs-not-compared") \
  X(outside_import, "outside-import")             \
  X(overloaded, "overloaded")                     \
  X(partial, "partial")                           \
  X(precision_differs, "precision-differs")       \
  X(precision_lowered, "precision-lowered")       \
  X(precision_unknown, "precision-unknown")       \
  X(prefix_cache, "prefix-cache")                 \
  X(queueing, "queueing")                         \
  X(recompiling, "recompiling")                   \
  X(resent, "resent")                             \
  X(result_changed, "result-changed")             \
  X(rows_cut, "rows-cut")                         \
  X(run_left_out, "run-left-out")                 \
  X(same_run, "same-run")                         \
  X(seen_inputs_only, "seen-inputs-only")         \
  X(servers_pooled, "servers-pooled")             \
  X(settings_differ, "settings-differ")           \
  X(skipped, "skipped")                           \
  X(slow_device, "slow-device")                   \
  X(slow_link, "slow-link")                       \
  X(slowdown, "slowdown")                         \
  X(throttled, "throttled")                       \
  X(timing_differs, "timing-differs")             \
  X(tools_differ, "tools-differ")                 \
  X(unfinished, "unfinished")                     \
  X(unknown_key, "unknown-key")                   \
  X(unpaired, "unpaired")                         \
  X(unsettled, "unsettled")                       \
  X(warm_up_dropped, "warm-up-dropped")           \
  X(weights_differ, "weights-differ")             \
  X(worker_restarted, "worker-restarted")

#define INFERMETER_NAME(name, code) name,
enum class WarningCode : std::uint8_t { INFERMETER_WARNINGS(INFERMETER_NAME) };
#undef INFERMETER_NAME

#define INFERMETER_CODE(name, code) code,
constexpr auto spellings(WarningCode /*tag*/) {
  return std::array{INFERMETER_WARNINGS(INFERMETER_CODE)};
}
#undef INFERMETER_CODE

/// Programs decide on the code. The message is for people, and says what to do next.
struct Warning {
  OpenEnum<WarningCode> code;
  std::string message;
};

}  // namespace infermeter
