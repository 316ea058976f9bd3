#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"
#include "base/value.hpp"
#include "model/capacity.hpp"
#include "model/layers.hpp"
#include "model/method.hpp"
#include "model/tensor.hpp"
#include "model/tuning.hpp"
#include "model/warning.hpp"

// These types hold the result file as plain values, and docs/result.schema.json describes each
// field. A figure that was not measured is an empty optional.
namespace infermeter {

/// Bin `i` counts the samples from `ratio`^i up to `ratio`^(i+1).
struct Histogram {
  double ratio = 0;
  std::vector<std::int64_t> bins;
  std::vector<std::int64_t> counts;
};

/// A round sums up one contender's turn. Rounds with the same index were measured side by side.
struct Round {
  std::int64_t index = 0;
  std::int64_t repeat = 0;
  std::int64_t count = 0;
  double median = 0;
  double mean = 0;
  /// Other processes held up some contender's turn, so estimates from medians pass the round over.
  std::optional<bool> disturbed;
  /// Where a percentile is judged, the mean of these scores is the logarithm of that percentile.
  std::optional<double> tail;
  std::optional<Seconds> time;  ///< The round of a rate lasted this long.

  /// Returns how much the round counts in a mean.
  [[nodiscard]] double weight() const { return time ? time->count() : static_cast<double>(count); }
};

/// The figures are in the unit that model/metrics.hpp gives for the metric's name.
struct Metric {
  std::int64_t count = 0;
  double mean = 0;
  double median = 0;
  std::optional<double> std;
  double min = 0;
  double max = 0;
  double p90 = 0;
  double p95 = 0;
  double p99 = 0;
  std::optional<std::array<double, 2>> ci95;  ///< It is the interval of the judged statistic.
  std::vector<Round> rounds;
  std::vector<double> samples;
  std::optional<Histogram> histogram;
  /// This names the fields above that would be larger had unfinished requests ended.
  std::optional<std::vector<std::string>> lower_bounds;

  [[nodiscard]] double figure(Statistic statistic) const {
    return std::array{median, mean, p90, p95, p99}.at(static_cast<std::size_t>(statistic));
  }
};

/// These stand in for the latency's `Metric` where a file kept no samples, and so has no median and
/// no percentiles.
struct Averages {
  std::int64_t count = 0;
  double mean = 0;
  std::optional<double> std;
  double min = 0;
  double max = 0;
  std::vector<double> means;  ///< Each run has one.
};

struct Warmup {
  std::int64_t calls = 0;
  Seconds time{};
  std::optional<bool> stable;
};

struct Memory {
  std::optional<std::int64_t> host_peak_bytes;
  std::optional<std::int64_t> gpu_peak_bytes;
  std::optional<std::int64_t> gpu_allocated_bytes;
  std::optional<std::int64_t> server_peak_bytes;  ///< The server reports this itself.
};

/// This is what a contender's timed turns lost to other threads.
struct Interference {
  /// Its most delayed thread waited for a core for this share of the turns' time.
  std::optional<double> waited;
  std::int64_t preemptions = 0;  ///< The kernel took a core from one of its threads so often.
};

/// Launches and time are averages for one call.
struct KernelUse {
  std::string name;
  double launches = 0;
  Seconds time{};
};

struct Kernels {
  double count = 0;
  Seconds transfer_time{};  ///< It is spent on copies between host and device.
  std::vector<KernelUse> top;
};

/// A placement counts the nodes of each operator type that each provider runs.
using Placement = std::map<std::string, std::map<std::string, std::int64_t>>;

/// This is the element that is furthest from the baseline's, for the scale of its channel.
struct WorstElement {
  std::string output;
  Shape index;
  std::optional<double> baseline;  ///< A value that is not finite is absent.
  std::optional<double> contender;
  std::optional<std::int64_t> row;
};

/// A server's reply is shown as its text, or as a small PNG file in base64.
struct ShownReply {
  std::optional<std::string> text;
  std::optional<std::string> picture;
};

struct WorstRow {
  std::optional<std::int64_t> row;  ///< It counts the user's rows from 0.
  std::string name;
  std::string reason;
  std::optional<ShownReply> baseline;
  std::optional<ShownReply> contender;
};

/// These are the shares of the rows with a true label that each side gets right.
struct Accuracy {
  std::int64_t rows = 0;
  double baseline = 0;
  double contender = 0;
  std::array<double, 2> ci95{};  ///< It is the interval of the contender's less the baseline's.
};

struct Agreement {
  bool agree = false;
  std::optional<double> max_abs;
  std::optional<double> rel_l2;
  std::optional<double> cosine;
  double tolerance = 0;
  std::optional<std::string> reason;
  std::optional<std::string> rule;
  std::optional<std::int64_t> calls;  ///< The outputs of so many calls were compared.
  /// These count the user's rows or, without any, the rows of the generated inputs.
  std::optional<std::int64_t> rows;
  std::optional<std::int64_t> rows_agreeing;
  std::optional<bool> generated;  ///< It is true if the rows are not the user's.
  std::optional<double> min_agreement;
  std::optional<double> floor;  ///< A random baseline has this relative error against itself.
  std::optional<WorstElement> worst;
  std::optional<std::vector<WorstRow>> worst_rows;
  std::optional<Accuracy> accuracy;
};

/// These figures are for one call of an operation. Rates come from kernel time where there is one.
struct Efficiency {
  double bytes = 0;
  std::optional<double> flops;
  std::optional<double> bytes_per_second;
  std::optional<double> flops_per_second;
  std::optional<double> ceiling;  ///< It has the unit of the rate that it limits.
  std::optional<double> share;
  std::optional<std::string> bound;
  bool in_cache = false;
  std::string allocation;
};

struct SoakPoint {
  Seconds time{};
  double throughput = 0;
  std::optional<double> sm_clock_mhz;
  std::optional<double> temperature_celsius;
  std::optional<double> power_watts;
  std::optional<std::vector<std::string>> throttle_reasons;
};

struct Soak {
  std::int64_t changed_passes = 0;
  std::optional<double> slowdown;  ///< It lost this share of its first throughput by the end.
  std::vector<SoakPoint> timeline;
};

struct FailureCount {
  std::string cause;
  std::int64_t count = 0;
  std::string message;  ///< It comes from the first of these failures.
};

struct Requests {
  std::int64_t ok = 0;
  std::int64_t failed = 0;
  std::int64_t resent = 0;  ///< These met a closed idle connection, and were sent again.
  std::optional<std::int64_t> unfinished;  ///< These were still in flight at `--max-time`.
  std::optional<std::int64_t> suspended;   ///< These succeeded, but the client could not time them.
  std::vector<FailureCount> failures;
  Seconds wall_time{};
  // These cover all successful requests, including those of the ramp and the drain.
  std::optional<Seconds> sum;
  std::optional<Seconds> fastest;
  std::optional<Seconds> slowest;

  /// Returns how many requests went into `sum`.
  [[nodiscard]] std::int64_t timed() const { return ok - suspended.value_or(0); }
};

/// These figures are of the requests that had one place in their conversations.
struct TurnFigures {
  std::int64_t turn = 0;  ///< It counts from 1.
  std::int64_t count = 0;
  Seconds latency{};  ///< This and `ttft` are medians.
  std::optional<Seconds> ttft;
  std::optional<Seconds> ttft_p95;
  std::optional<std::int64_t> input_tokens;
  std::optional<std::int64_t> cached_tokens;
};

/// A conversion is one step from a target to the file that was measured.
struct Conversion {
  std::string step;  ///< It is "export", "fp16", "int8", "engine" or "compile".
  std::string tool;
  Seconds time{};  ///< It took this long when it was done, in this run or an earlier one.
  bool cached = false;
  std::string file;
  std::optional<Settings> imports;  ///< An export records the modules that its target imported.
};

enum class Status : std::uint8_t { ok, failed, interrupted };
constexpr auto spellings(Status /*tag*/) { return std::array{"ok", "failed", "interrupted"}; }

struct ContenderResult {
  std::string name;
  std::string backend;
  std::string target;
  Settings settings;
  std::string device;
  Status status = Status::interrupted;
  std::optional<std::string> error;
  std::optional<Cause> cause;
  std::optional<std::string> precision;
  std::vector<TensorInfo> inputs;
  std::optional<std::int64_t> items_per_call;
  std::optional<std::int64_t> calls;
  std::map<std::string, Metric> metrics;
  std::optional<Averages> averages;
  std::optional<double> throughput;
  std::optional<std::vector<Conversion>> conversions;
  std::optional<std::string> commit;  ///< The key `rev` has led to this.
  std::optional<Settings> imports;    ///< This gives the file of each of the user's Python modules.
  std::optional<Seconds> load_time;
  std::optional<Seconds> first_call_time;
  std::optional<Warmup> warmup;
  std::optional<bool> forked;  ///< Its workers were forked, and not started separately.
  std::optional<Interference> interference;
  std::optional<Memory> memory;
  std::optional<double> idle_watts;  ///< The GPU drew this with the workers loaded and at rest.
  std::optional<Kernels> kernels;
  std::optional<std::vector<Layer>> layers;
  std::optional<Placement> placement;
  std::optional<Params> details;
  std::optional<Agreement> check;  ///< An operation is checked against a reference in float64.
  std::optional<Efficiency> efficiency;
  std::optional<Soak> soak;
  std::optional<Requests> requests;
  std::optional<std::int64_t> input_tokens;
  std::optional<std::int64_t> cached_tokens;  ///< The server's cache held these input tokens.
  std::optional<std::int64_t> output_tokens;
  std::optional<double> tokens_per_second;
  std::optional<double> goodput;
  std::optional<std::vector<TurnFigures>> turns;
  std::optional<double> attainment;  ///< This share of the steady requests met the limits.
  std::optional<bool> meets_slo;     ///< That is enough, and the queue did not grow.
  std::optional<Capacity> capacity;
  std::optional<ServerMetrics> server_metrics;

  void set_failed(const Error& reason) {
    status = Status::failed;
    error = reason.what();
    cause = reason.cause();
  }
  [[nodiscard]] const Metric* metric(const std::string& which) const {
    const auto found = metrics.find(which);
    return found == metrics.end() ? nullptr : &found->second;
  }
};

enum class Verdict : std::uint8_t { faster, slower, same, inconclusive };
constexpr auto spellings(Verdict /*tag*/) {
  return std::array{"faster", "slower", "same", "inconclusive"};
}

/// A doubt is the reason why a verdict is inconclusive.
enum class Doubt : std::uint8_t {
  few_rounds,
  processes_differ,
  noisy_rounds,
  busy_host,
  near_threshold,
  means_disagree,
  withheld,   ///< A side may be worse than it looks, and a warning says why.
  thin_tail,  ///< Too few samples lie beyond the percentile that is judged.
};
constexpr auto spellings(Doubt /*tag*/) {
  return std::array{"few-rounds",     "processes-differ", "noisy-rounds", "busy-host",
                    "near-threshold", "means-disagree",   "withheld",     "thin-tail"};
}

struct Comparison {
  std::string baseline;
  std::string contender;
  std::string metric = "latency";
  Statistic statistic = Statistic::median;
  bool paired = true;
  /// Above 1 is better. It comes from the rounds, and so need not be the ratio of the rows'
  /// medians.
  double speedup = 1;
  std::optional<std::array<double, 2>> ci95;
  Verdict verdict = Verdict::inconclusive;
  double threshold = 0;
  std::int64_t rounds = 0;
  std::int64_t repeats = 1;
  std::optional<double> mean_speedup;  ///< It is present if the means contradict the medians.
  std::optional<OpenEnum<Doubt>> doubt;
  std::optional<Seconds> time_to_settle;
  /// This is absent if no difference was found but some output could not be compared.
  std::optional<Agreement> outputs;
  std::optional<std::vector<std::string>> not_compared;  ///< Each names an output and says why.
  /// This says why the verdict is inconclusive whatever the interval: a side was spared some work.
  std::optional<std::string> withheld;
  std::optional<LayerComparison> layers;
};

struct Spread {
  double min = 0;
  double median = 0;
  double max = 0;
};

/// Telemetry records one GPU's state while a case was measured.
struct Telemetry {
  std::string device;
  std::optional<Spread> sm_clock_mhz;
  std::optional<Spread> memory_clock_mhz;
  std::optional<Spread> power_watts;
  std::optional<Spread> temperature_celsius;
  std::optional<std::vector<std::string>> throttle_reasons;
  std::optional<std::int64_t> other_processes;
};

/// This is what else the machine did while a case was timed.
struct HostLoad {
  std::int64_t cores = 0;  ///< The measurement was allowed so many.
  double others = 0;       ///< Other processes kept so many of them busy, on average.
  double steal = 0;        ///< The hypervisor took this share of their time.
};

enum class Outcome : std::uint8_t { pass, fail, undecided };
constexpr auto spellings(Outcome /*tag*/) { return std::array{"pass", "fail", "undecided"}; }

struct GateResult {
  std::string gate;  ///< It reads as it was typed, such as "--fail-if-slower 2%".
  std::string contender;
  Outcome outcome = Outcome::undecided;
  std::string message;
};

struct CaseResult {
  std::string name;  ///< It is "default" for a run's only case, and starts with any suite entry.
  Params params;
  OpenEnum<CaseKind> kind = CaseKind::run;
  std::optional<Timing> timing;
  std::optional<Statistic> statistic;
  std::optional<std::string> metric;  ///< The headline and the gates go by this, or else latency.
  std::optional<Objectives> slo;
  Seconds measuring_time{};
  /// Stopping looked at the estimates, so a comparison's `ci95` was worked out at this confidence.
  std::optional<double> look_confidence;
  std::optional<HostLoad> host_load;
  std::vector<ContenderResult> contenders;
  std::vector<Comparison> comparisons;
  std::vector<Warning> warnings;
  std::vector<Telemetry> telemetry;
  std::optional<std::vector<GateResult>> gates;
  std::optional<std::string> entry;        ///< The case's name starts with this suite entry.
  std::optional<std::string> plan_digest;  ///< `--resume` knows the entry by this.
  std::optional<Tuning> tuning;
  std::optional<Seconds> idle;  ///< Each timed call came after a wait of this length.

  [[nodiscard]] bool has_warning(WarningCode code) const {
    return std::ranges::count(warnings, OpenEnum(code), &Warning::code) > 0;
  }
};

template <class... Args>
void warn(CaseResult& result, WarningCode code, fmt::format_string<Args...> text, Args&&... args) {
  result.warnings.push_back({code, fmt::format(text, std::forward<Args>(args)...)});
}

struct CpuInfo {
  std::string model;
  std::int64_t cores = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t cache_bytes = 0;  ///< This is the size of the last level.
  std::optional<std::string> governor;
};

struct GpuInfo {
  std::string device;
  std::string name;
  std::string compute_capability;
  std::int64_t memory_bytes = 0;
  std::int64_t l2_bytes = 0;
  bool exclusive = false;  ///< It admits one process at a time.
  std::string cuda;        ///< The driver supports CUDA up to this version.
  std::optional<std::string> driver;
  std::optional<double> max_sm_clock_mhz;
  std::optional<double> max_memory_clock_mhz;
  std::optional<double> power_limit_watts;
};

struct Environment {
  std::string infermeter;
  std::string os;
  CpuInfo cpu;
  std::vector<GpuInfo> gpus;
  Settings runtimes;  ///< This maps each runtime's name to its version.
  Settings models;    ///< This maps each file to its SHA-256.
};

struct Difference {
  std::string what;
  std::string before;
  std::string after;
};

/// A contrast holds what `infermeter compare` found beside the verdicts.
struct Contrast {
  std::vector<Difference> environment;
  std::vector<std::string> only_before;
  std::vector<std::string> only_after;
};

struct Result {
  bool complete = false;
  std::string started;
  std::vector<std::string> command;
  std::optional<std::uint64_t> seed;
  std::optional<std::uint64_t> order_seed;
  std::optional<std::string> plan_digest;  ///< `--resume` knows the job by this.
  Environment environment;
  std::vector<CaseResult> cases;
  std::optional<Contrast> contrast;
};

}  // namespace infermeter
