#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/model_info.hpp"
#include "plan/plan.hpp"

namespace infermeter {

enum class Fill : std::uint8_t { normal, indices, bytes, ones, zeros, positions, copy };

/// How to make one input. Contenders' inputs that correspond get the same values.
struct InputRecipe {
  TensorInfo info;
  std::size_t slot = 0;  ///< Equal for inputs that correspond; it also picks the random stream.
  Fill fill = Fill::normal;
  std::int64_t index_bound = 2;
  const Tensor* source = nullptr;  ///< For Fill::copy: a file or an example, repeated along axis 0.
};

struct ResolvedInputs {
  std::vector<InputRecipe> recipes;
  std::int64_t items = 1;        ///< The batch size.
  bool batch_defaulted = false;  ///< Nothing gave the batch size, so it is 1.
};

/// The contents of `--input` files, by path.
using InputFiles = std::map<std::string, Tensor>;

/// Decides the inputs of `models[which]` for one case. The flags come first, then what the model
/// fixes, then what the other models fix, then the usual sizes. Null models are passed over.
/// The recipes point into `models` and `files`.
[[nodiscard]] ResolvedInputs resolve_inputs(const CasePlan& plan, const InputFiles& files,
                                            std::span<const ModelInfo* const> models,
                                            std::size_t which);

/// Refuses a source with values that the type cannot hold.
[[nodiscard]] Tensor make_input(const InputRecipe& recipe, std::uint64_t seed);

}  // namespace infermeter
