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
#include "model/tuning.hpp"
#include "plan/gates.hpp"

namespace infermeter {

struct Judging {
  Statistic statistic = Statistic::median;
  std::string metric = "latency";  ///< Gates and stopping go by this. `run` takes no other.
  double threshold = 0.01;
  /// It applies to outputs, and by default follows the precision.
  std::optional<double> tolerance;
  std::string agree = "close";  ///< It names a rule of judge/agreement/rules.hpp, or file.py:NAME.
  /// This share of the rows must agree. By default it follows the rule.
  std::optional<double> min_agreement;
  Gates gates;
};

struct Schedule {
  /// Without these three, warm-up lasts until the times are stable, measuring until `ci_width` or
  /// `max_time`, and there are as many repeats as the cost of a restart allows.
  std::optional<std::int64_t> warmup;
  std::optional<std::int64_t> iterations;
  std::optional<std::int64_t> repeats;
  double ci_width = 0.005;
  bool ci_width_is_typed = false;  ///< If so, a decided gate does not end a case early.
  Seconds max_time{10};
  bool max_time_is_strict = false;  ///< A typed limit also cuts the least rounds short.
  Seconds timeout{600};
  Seconds load_timeout{1800};
  /// This bounds the first calls of a contender that is not known to compile.
  Seconds first_call_timeout{1800};
  std::uint64_t order_seed = 0;
  bool interleave = true;
  bool fork = true;   ///< Python's workers may be forked from a parent that has imported PyTorch.
  bool trace = true;  ///< It is off beside another profiler, since CUPTI serves only one.
  Seconds idle{};     ///< A worker waits so long before each timed call.
  /// The pass that measures energy has at least so many rounds. With none, there is no such pass.
  std::int64_t energy_rounds = 0;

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
  std::set<std::string> varied;  ///< These keys have their values from `--vary`.
  std::string unmasked_name;     ///< It may hold a secret, and serves only to match old digests.
};

/// Describes one `--shape` or `--input`. Without a name it stands for the input at `position`.
struct InputRequest {
  std::string name;
  std::size_t position = 0;
  Shape shape;
  std::optional<DType> dtype;
  std::string file;
  bool from_data = false;  ///< The file is made from `--data`, so its length is no batch size.
};

struct CasePlan {
  std::string name;
  Params params;
  std::vector<InputRequest> inputs;
  std::optional<std::int64_t> batch;
  std::optional<Shape> image_size;
};

/// Holds what the plans that workers carry out have in common.
struct WorkerPlan {
  std::vector<ContenderPlan> contenders;
  std::string device = "auto";
  std::string python;
  std::uint64_t seed = 0;
  Schedule schedule;
  Judging judging;
  std::set<std::string> finished;  ///< An earlier run measured these cases, so they are left out.
};

/// Describes `--data` and the flags that go with it. Without that flag, the path is empty.
struct DataRequest {
  std::string path;
  std::vector<std::string> columns;
  std::string truth_column;
  std::string preprocess;
};

/// Says what is known of the rows of the input files, once `--data` has been made into such files.
/// Each list is either empty or has an item for every row, in the files' order.
struct InputRows {
  /// This many rows at the end of the files calibrate int8, and are neither checked nor timed.
  std::int64_t calibration = 0;
  std::vector<std::int64_t> labels;   ///< Each is the index of the row's true class.
  std::vector<std::string> names;     ///< Each is a place, such as "reviews.txt line 12".
  std::vector<std::int64_t> origins;  ///< Each is the row's place before any were kept apart.
  /// Labels that come from the order of folders hold only for a model with so many classes.
  std::optional<std::int64_t> assumed_classes;
};

struct RunPlan : WorkerPlan {
  std::vector<CasePlan> cases;
  DataRequest data;
  InputRows rows;
  Timing timing = Timing::compute;
  bool layers = false;
  std::string keep_folder;  ///< It gets copies of converted models.
  /// Each sentence explains a combination of `--vary` that cannot exist, and is left out.
  std::vector<std::string> skipped;
};

/// An axis is a key with the values to try. An empty value leaves the key unset.
struct TuneAxis {
  std::string key;
  std::vector<std::string> values;
};

/// Its only contender is the baseline. It has one case, or for throughput one for each batch size.
struct TunePlan : RunPlan {
  std::vector<TuneAxis> axes;  ///< These come from `--vary`.
  Seconds budget{300};
  Aim aim = Aim::latency;
  std::optional<Seconds> slo;
  std::vector<std::string> run_flags;  ///< These words give `run` the same inputs and rules.
};

/// Empty lists stand for the device's defaults.
struct OpsPlan : WorkerPlan {
  std::vector<std::string> ops;
  std::vector<std::int64_t> dims;
  std::optional<Seconds> soak;
  bool all_gpus = false;
};

}  // namespace infermeter
