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

/// Describes one input of a case, as each model and the flags know it.
struct InputSlot {
  /// Each model has one, which is null if it lacks the input.
  std::vector<const InputSpec*> specs;
  const InputRequest* request = nullptr;
};

/// Lines up the models' inputs, by name where the names are shared and otherwise by position, and
/// attaches each request to its input.
[[nodiscard]] std::vector<InputSlot> line_up_inputs(std::span<const ModelInfo* const> models,
                                                    std::span<const InputRequest> requests);

enum class Fill : std::uint8_t { normal, indices, bytes, ones, zeros, positions, copy };

/// Says how to make one input. Contenders' inputs that correspond get the same values.
struct InputRecipe {
  TensorInfo info;
  std::size_t slot = 0;  ///< Corresponding inputs share it, and it picks their random stream.
  Fill fill = Fill::normal;
  std::int64_t index_bound = 2;
  const Tensor* source = nullptr;  ///< `Fill::copy` repeats this file or example along axis 0.
};

struct ResolvedInputs {
  std::vector<InputRecipe> recipes;
  std::int64_t items = 1;        ///< This is the batch size.
  bool batch_defaulted = false;  ///< Nothing gave the batch size, so it is 1.
};

/// Maps the path of each `--input` file to its content.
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
