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
  std::optional<std::int64_t> size;  ///< It is absent if the model leaves it open.
  bool fixed = false;                ///< If this is false, `size` is only the usual one.
  std::string symbol;                ///< Open axes that share a symbol share a size.
};

/// A model describes each of its inputs so, and may give no more than the name.
struct InputSpec {
  std::string name;
  std::optional<DType> dtype;
  /// A floating-point input gets this type. If it is forced, it overrules one that the user typed.
  std::optional<DType> float_type;
  bool float_type_is_forced = false;
  std::optional<std::vector<Axis>> axes;
  bool required = true;
  std::optional<std::int64_t> index_bound;  ///< Integers must stay below this to be valid indices.
  std::optional<Tensor> example;
  bool is_drawn = false;  ///< The example is a random draw, and the model's file can make others.
  bool follows_others =
      false;  ///< It goes by its place, and is given if another model requires that.
};

/// A contender reports this once it is loaded.
struct ModelInfo {
  std::vector<InputSpec> inputs;
  bool compiles = false;  ///< Its first calls compile, and so fall under the load timeout.
  std::string weights_digest;
  Settings versions;
  Seconds load_time{};
  bool borrows_outputs = false;  ///< It must be told what outputs the baseline has.
};

/// A contender is given one workload for each case.
struct Workload {
  Params params;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;  ///< These are the baseline's, without data, for a model that asks.
};

}  // namespace infermeter
