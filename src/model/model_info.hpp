#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "base/value.hpp"
#include "model/tensor.hpp"

namespace infermeter {

struct Axis {
  std::optional<std::int64_t> size;  ///< Absent when the model leaves it open.
  bool fixed = false;                ///< Otherwise `size` is only the usual one.
  std::string symbol;                ///< Open axes that share a symbol share a size.
};

/// What a model says about one of its inputs, which may be no more than its name.
struct InputSpec {
  std::string name;
  std::optional<DType> dtype;
  /// The type that it has if it is floating point; when forced, even against a typed one.
  std::optional<DType> float_type;
  bool float_type_is_forced = false;
  std::optional<std::vector<Axis>> axes;
  bool required = true;
  std::optional<std::int64_t> index_bound;  ///< Integers must stay below this to be valid indices.
  std::optional<Tensor> example;
};

/// What a contender says about itself once it is loaded.
struct ModelInfo {
  std::vector<InputSpec> inputs;
  bool compiles = false;  ///< Its first calls compile, and so fall under the load timeout.
  std::string weights_digest;
  Settings versions;
  Seconds load_time{};
};

/// What a contender is given for one case.
struct Workload {
  Params params;
  std::vector<Tensor> inputs;
};

}  // namespace infermeter
