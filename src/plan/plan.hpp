#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "base/value.hpp"
#include "model/method.hpp"
#include "model/tensor.hpp"
#include "plan/gates.hpp"

namespace infermeter {

/// How a difference becomes a verdict.
struct Judging {
  Statistic statistic = Statistic::median;
  double threshold = 0.01;
  std::optional<double> tolerance;  ///< For outputs; by default it follows the precision.
  Gates gates;
};

/// How long to measure, and in what order.
struct Schedule {
  std::optional<std::int64_t> warmup;      ///< Absent: until stable.
  std::optional<std::int64_t> iterations;  ///< Absent: until `ci_width` or `max_time`.
  std::optional<std::int64_t> repeats;     ///< Absent: as many as the cost of a restart allows.
  double ci_width = 0.005;
  bool ci_width_is_typed = false;  ///< Then a gate that is decided does not end a case before it.
  Seconds max_time{10};
  bool max_time_is_strict = false;  ///< Typed by the user, so it also cuts the least rounds short.
  Seconds timeout{600};
  Seconds load_timeout{1800};
  /// For the first calls of a contender that is not known to compile.
  Seconds first_call_timeout{1800};
  std::uint64_t order_seed = 0;
  bool interleave = true;
  bool trace = true;  ///< Off when another profiler is attached, since CUPTI serves only one.

  // No flags set these.
  Seconds turn_length{0.008};
  Seconds warmup_budget{2};
  std::int64_t least_rounds = 10;
  bool host_only = false;  ///< The GPU does nothing, so there is nothing to profile.
};

struct ContenderPlan {
  std::string name;
  std::string target;
  Settings settings;
  std::set<std::string> varied;  ///< The keys whose values come from `--vary`.
  std::string unmasked_name;     ///< It may hold a secret, and serves only to match old digests.
};

/// One `--shape` or `--input`. Without a name it stands for the input at `position`.
struct InputRequest {
  std::string name;
  std::size_t position = 0;
  Shape shape;
  std::optional<DType> dtype;
  std::string file;
};

struct CasePlan {
  std::string name;
  Params params;
  std::vector<InputRequest> inputs;
  std::optional<std::int64_t> batch;
  std::optional<Shape> image_size;
};

/// What the plans that are carried out by workers have in common.
struct WorkerPlan {
  std::vector<ContenderPlan> contenders;
  std::string device = "auto";
  std::string python;
  std::uint64_t seed = 0;
  Schedule schedule;
  Judging judging;
  std::set<std::string> finished;  ///< Cases that an earlier run measured, and that are left out.
};

/// What `infermeter run` is asked to do.
struct RunPlan : WorkerPlan {
  std::vector<CasePlan> cases;
  Timing timing = Timing::compute;
  std::string keep_folder;  ///< Gets copies of converted models.
  /// A sentence for each combination of `--vary` that cannot exist, and is left out.
  std::vector<std::string> skipped;
};

/// What `infermeter ops` is asked to do. Empty lists stand for the device's defaults.
struct OpsPlan : WorkerPlan {
  std::vector<std::string> ops;
  std::vector<std::int64_t> dims;
  std::optional<Seconds> soak;
  bool all_gpus = false;
};

}  // namespace infermeter
