#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/model_info.hpp"
#include "plan/input_source.hpp"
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
  /// `Fill::copy` repeats this file or example along axis 0.
  std::shared_ptr<const InputSource> source;
  bool has_rows = false;  ///< It is a file with one of the user's rows for each item of a batch.
  /// It looks like a length or a setting, whose value may decide how much work a call is.
  bool is_control = false;
  bool is_structural = false;  ///< It is a mask, or it holds positions or segments.
  bool is_drawn = false;       ///< It is an example of which every contender can draw others.
};

struct ResolvedInputs {
  std::vector<InputRecipe> recipes;
  std::int64_t items = 1;        ///< This is the batch size.
  bool batch_defaulted = false;  ///< Nothing gave the batch size, so it is 1.
  std::int64_t rows = 0;         ///< The longest of the inputs that have rows has so many.
  std::uint64_t seed = 0;        ///< The caller sets this for those who make the inputs later.
};

/// Maps the path of each `--input` file to its content.
using InputFiles = std::map<std::string, InputSource>;

/// Decides the inputs of `models[which]` for one case. The flags come first, then what the model
/// fixes, then what the other models fix, then the usual sizes. Null models are passed over.
/// The recipes point into `models` and `files`.
[[nodiscard]] ResolvedInputs resolve_inputs(const CasePlan& plan, const InputFiles& files,
                                            std::span<const ModelInfo* const> models,
                                            std::size_t which);

/// Shortens the files by `count` rows at their ends, so that no batch holds those.
void leave_out_last_rows(ResolvedInputs& inputs, std::int64_t count);

/// A source is read from `first_row`, and again from its start when it runs out. Values that the
/// type cannot hold are refused.
[[nodiscard]] Tensor make_input(const InputRecipe& recipe, std::uint64_t seed,
                                std::int64_t first_row = 0);

/// Inputs of the usual shapes, with values that no contender has seen.
struct UnseenInputs {
  std::vector<Tensor> inputs;
  /// They were made by changing a file or an example, so they may lack a property of the original
  /// on which a model is entitled to rely, such as rows of unit length.
  bool derived = false;
};

/// Gives a new draw of the examples each recipe's type. Returns nothing if its shapes are others.
[[nodiscard]] std::optional<UnseenInputs> take_drawn_inputs(std::span<const InputRecipe> recipes,
                                                            std::vector<Tensor> drawn);

/// Each `variant`, from 1, has other values. Returns nothing if no input may be changed.
[[nodiscard]] std::optional<UnseenInputs> make_unseen_inputs(std::span<const InputRecipe> recipes,
                                                             std::uint64_t seed,
                                                             std::uint64_t variant);

}  // namespace infermeter
