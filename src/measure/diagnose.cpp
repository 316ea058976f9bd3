#include "measure/diagnose.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "measure/case_record.hpp"
#include "stats/trend.hpp"

namespace infermeter {
namespace {

constexpr double launch_bound_below = 0.6;
constexpr double copy_bound_above = 0.4;
constexpr std::int64_t samples_for_p99 = 100;

const char* launch_advice(const ContenderResult& row) {
  const bool graphed = setting(row.settings, "cuda_graph") == "on" ||
                       setting(row.settings, "compile") == "reduce-overhead" ||
                       setting(row.settings, "compile") == "max-autotune";
  return graphed ? "Try a larger --batch." : "Try cuda_graph=on or a larger --batch.";
}

void check_gpu_use(const ContenderResult& row, const Metric& latency, CaseResult& result) {
  if (!row.kernels) return;
  const Metric* kernel = row.metric("kernel");
  if (kernel == nullptr) {
    warn(result, WarningCode::no_gpu_work,
         "{} ran nothing on the GPU. Make it use its inputs' device, or pass --device cpu.",
         row.name);
    return;
  }
  const double busy = kernel->median / latency.median;
  // Queueing a graph takes microseconds, but some releases of ONNX Runtime wait for each replay.
  if (const Metric* host = row.metric("host");
      host != nullptr && setting(row.settings, "cuda_graph") == "on" &&
      row.backend == "onnxruntime" && host->median > std::max(1e-4, 0.9 * latency.median)) {
    warn(result, WarningCode::call_waits,
         "{} waits for the GPU within each call, so its host time includes the GPU's, and its "
         "calls cannot overlap. Try a later ONNX Runtime.",
         row.name);
  }
  if (const double copying = row.kernels->transfer_time.count() / latency.median;
      copying > copy_bound_above) {
    warn(result, WarningCode::copy_bound,
         "{} is copy-bound: transfers between host and GPU take {:.0f}% of a call. Send narrower "
         "types, or overlap copies with compute.",
         row.name, 100 * std::min(copying, 1.0));
  } else if (busy < launch_bound_below) {
    warn(result, WarningCode::launch_bound,
         "{} is launch-bound: {:.0f} {} the GPU busy for {:.0f}% of a call. {}", row.name,
         row.kernels->count, std::round(row.kernels->count) == 1 ? "kernel keeps" : "kernels keep",
         100 * busy, launch_advice(row));
  }
}

/// A file of low precision cannot be widened, and an engine's builder has the last word.
void check_precision(const ContenderResult& row, CaseResult& result) {
  const std::string asked = setting(row.settings, "dtype");
  if (asked.empty() || !row.precision || row.precision == asked || row.backend == "torch" ||
      row.precision == "unknown" || (asked.ends_with("32") && row.precision->ends_with("32")))
    return;
  warn(result, WarningCode::precision_differs, "{} has dtype={}, but runs in {}. {}.", row.name,
       asked, *row.precision,
       row.backend == "openvino"
           ? "OpenVINO takes a type as a hint, which this CPU or this model may not allow"
           : "Start from a model in fp32");
}

bool could_use_fewer_threads(const ContenderResult& row) {
  return row.backend != "cpp" && row.backend != "cuda" && row.backend != "tensorrt" &&
         setting(row.settings, "threads") != "1";
}

const char* likely_cause_of_two_speeds(const ContenderResult& row) {
  if (row.device.starts_with("cuda"))
    return "A shared GPU or changing clocks do this, so try an idle GPU";
  return could_use_fewer_threads(row)
             ? "Threads that spin while they share a core do this, so try fewer threads=N"
             : "Other processes on its core do this, so try a quiet machine";
}

void check_speeds(const ContenderResult& row, const Metric& latency, CaseResult& result) {
  const auto speeds = two_speeds_of(latency.rounds);
  if (!speeds) return;
  warn(result, WarningCode::bimodal,
       "{} has two speeds: {} in {:.0f}% of its turns, and {} in the rest. No one figure sums that "
       "up. {}.",
       row.name, format_duration(Seconds{speeds->slow}), 100 * speeds->slow_share,
       format_duration(Seconds{speeds->fast}), likely_cause_of_two_speeds(row));
}

void check_contenders(const CaseRecord& record, CaseResult& result) {
  std::vector<std::string> drifting;
  std::optional<std::int64_t> fewest;
  for (std::size_t i = 0; i < record.entries.size(); ++i) {
    const ContenderRecord& entry = record.entries[i];
    const ContenderResult& row = result.contenders[i];
    const Metric* latency = row.metric("latency");
    if (latency == nullptr) continue;
    for (const Warning& warning : entry.warnings) {
      result.warnings.push_back({warning.code, row.name + " " + warning.message});
    }
    check_gpu_use(row, *latency, result);
    check_precision(row, result);
    check_speeds(row, *latency, result);
    if (entry.recompiled) {
      warn(result, WarningCode::recompiling,
           "{} compiled again while it was timed. Find the cause with TORCH_LOGS=recompiles and "
           "--verbose, or raise --warmup.",
           row.name);
    }
    if (const auto drift = drift_of(latency->rounds)) {
      drifting.push_back(fmt::format("{} by {:+.0f}%", row.name, 100 * *drift));
    } else if (row.warmup && row.warmup->stable == false) {
      warn(result, WarningCode::unsettled,
           "{} was still getting faster after {} warm-up calls. Raise --warmup.", row.name,
           row.warmup->calls);
    }
    // Pipelined samples are averages, which have no p99 worth collecting more of.
    if (latency->count == entry.calls) fewest = std::min(fewest.value_or(entry.calls), entry.calls);
  }
  if (!drifting.empty()) {
    warn(result, WarningCode::drifting,
         "times drifted during the run: {}. Interleaving cancels drift that all share; for steady "
         "absolute times, use a quieter machine or a longer --warmup.",
         join(drifting, ", "));
  }
  if (fewest && *fewest < samples_for_p99) {
    warn(result, WarningCode::few_samples,
         "{} samples are too few for a p99. Use --iterations 1000 if you need it.", *fewest);
  }
}

void check_host(const CaseRecord& record, CaseResult& result) {
  constexpr double suffers_above = 0.2;
  if (!record.host.is_busy() || !result.host_load) return;
  const HostLoad& load = *result.host_load;
  std::string text = fmt::format("other processes kept {:.1f} of {} core{} busy", load.others,
                                 load.cores, load.cores == 1 ? "" : "s");
  if (load.steal >= 0.02)
    text += fmt::format(", and the hypervisor took {:.0f}% of their time", 100 * load.steal);
  std::vector<std::string> waits;
  for (const ContenderResult& row : result.contenders) {
    if (row.interference && row.interference->waited > suffers_above)
      waits.push_back(fmt::format("{} {:.0f}%", row.name, 100 * *row.interference->waited));
  }
  if (waits.empty()) {
    warn(result, WarningCode::host_busy,
         "{}. The times may be longer than on a quiet machine; use one if you can.", text);
    return;
  }
  warn(result, WarningCode::host_busy,
       "{}, and contenders waited for a core for part of their turns: {}. They suffer from the "
       "load itself, a thread pool most of all, so the figures hold only under such a load. Use a "
       "quiet machine{}.",
       text, join(waits, ", "),
       std::ranges::any_of(result.contenders, could_use_fewer_threads) ? ", or fewer threads=N"
                                                                       : "");
}

/// Only `weights`, `rev` and the `init.` keys can give one target other weights.
bool same_model(const ContenderResult& a, const ContenderResult& b) {
  const auto identity = [](Settings settings) {
    std::erase_if(settings, [](auto& key) {
      return !key.first.starts_with("init.") && key.first != "weights" && key.first != "rev";
    });
    return settings;
  };
  return a.target == b.target && identity(a.settings) == identity(b.settings);
}

void check_fairness(const CaseRecord& record, CaseResult& result) {
  const std::vector<std::size_t> alive = record.survivors();
  if (result.comparisons.empty()) return;
  const ContenderRecord& baseline = record.entries[alive[0]];
  for (const std::size_t index : std::span(alive).subspan(1)) {
    const ContenderRecord& entry = record.entries[index];
    if (entry.calls == 0) continue;
    if (!std::ranges::is_permutation(entry.row.inputs, baseline.row.inputs, {}, &TensorInfo::shape,
                                     &TensorInfo::shape)) {
      warn(result, WarningCode::inputs_differ,
           "{} and {} take inputs of different shapes, so they do different work. Give both the "
           "same --shape if they can take it.",
           entry.row.name, baseline.row.name);
    }
    if (const auto check = record.answers.result(alive[0], index);
        check && check->shared_nans > 0) {
      warn(result, WarningCode::outputs_nan,
           "{} and {} both give NaN for {} of their values, so only the rest were compared. Give "
           "inputs that suit the model.",
           entry.row.name, baseline.row.name, check->shared_nans);
    }
    const bool both_known = !entry.weights_digest.empty() && !baseline.weights_digest.empty();
    if (both_known && same_model(entry.row, baseline.row) &&
        entry.weights_digest != baseline.weights_digest) {
      warn(result, WarningCode::weights_differ,
           "{} and {} were built with different weights. Draw them from PyTorch's seeded generator "
           "on the CPU, or load them from a file.",
           entry.row.name, baseline.row.name);
    }
  }
}

}  // namespace

void diagnose_telemetry(CaseResult& result) {
  for (const Telemetry& gpu : result.telemetry) {
    if (gpu.throttle_reasons && !gpu.throttle_reasons->empty()) {
      warn(result, WarningCode::throttled,
           "{} was throttled ({}){}. Times depend on its power and cooling; compare within this "
           "run only.",
           gpu.device, join(*gpu.throttle_reasons, ", "),
           gpu.sm_clock_mhz ? fmt::format(", down to {:.0f} MHz", gpu.sm_clock_mhz->min) : "");
    }
    if (const std::int64_t others = gpu.other_processes.value_or(0); others > 0) {
      warn(result, WarningCode::gpu_shared,
           "{} is shared with {} other process{}. Use an idle GPU if you can.", gpu.device, others,
           others == 1 ? "" : "es");
    }
  }
}

void diagnose(const CaseRecord& record, CaseResult& result) {
  check_fairness(record, result);
  check_host(record, result);
  check_contenders(record, result);
  diagnose_telemetry(result);
}

}  // namespace infermeter
