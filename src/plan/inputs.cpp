#include "plan/inputs.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

using Sizes = std::vector<std::optional<std::int64_t>>;

struct PendingInput {
  const InputSlot* slot;
  const InputSpec* spec;
  std::size_t slot_index;
  const InputSource* file = nullptr;
  std::vector<Axis> axes;
  Sizes sizes;
  bool batched = false;
};

std::string describe(const std::vector<Axis>& axes) {
  std::vector<std::string> parts;
  for (const Axis& axis : axes) {
    const std::string open = axis.symbol.empty() ? "?" : axis.symbol;
    parts.push_back(axis.fixed && axis.size ? std::to_string(*axis.size) : open);
  }
  return "[" + join(parts, ", ") + "]";
}

/// Returns the first thing that `get` finds, looking at the model's own spec before the others'.
template <class Get>
auto first_known(const PendingInput& input, Get get) {
  auto found = get(*input.spec);
  for (const InputSpec* other : input.slot->specs) {
    if (!found && other != nullptr) found = get(*other);
  }
  return found;
}

bool mentions(const std::string& name, std::initializer_list<const char*> words) {
  const std::string text = lower(name);
  return std::ranges::any_of(words, [&](const char* word) { return contains(text, word); });
}

bool slot_mentions(const PendingInput& input, std::initializer_list<const char*> words) {
  return first_known(input, [&](const InputSpec& spec) { return mentions(spec.name, words); });
}

/// Fractions are a mask only if their name ends so, as `attn_mask` and `masks.1` do and
/// `masked_image` does not.
bool is_mask(const PendingInput& input, DType type) {
  if (!is_float(type)) return slot_mentions(input, {"mask"});
  return first_known(input, [](const InputSpec& spec) {
    std::string name = lower(spec.name);
    name.erase(name.find_last_not_of("0123456789_.:") + 1);
    return name.ends_with("mask") || name.ends_with("masks");
  });
}

/// Tells whether an input's name or use says that it holds token ids, or a mask for them.
bool holds_tokens(const PendingInput& input) {
  const auto type = first_known(input, [](const InputSpec& spec) { return spec.dtype; });
  if ((type && is_float(*type)) || slot_mentions(input, {"pixel", "image", "img", "embed"}))
    return false;
  return slot_mentions(input, {"ids", "idx", "token", "attention_mask", "indices"}) ||
         first_known(input, [](const InputSpec& spec) { return spec.index_bound; });
}

[[noreturn]] void reject_unknown_shape(const PendingInput& input) {
  const InputSpec& spec = *input.spec;
  const std::string problem =
      spec.required
          ? fmt::format("the model does not say the shape of its input '{}'", spec.name)
          : fmt::format(
                "input '{}' is optional, but another contender needs it, and neither says "
                "its shape",
                spec.name);
  if (holds_tokens(input)) {
    reject("{}; for token ids, give the batch size and the length, as in --shape {}=1x128:{}",
           problem, spec.name, name_of(spec.dtype.value_or(DType::int64)));
  }
  reject("{0}; give it, as in --shape {1}=1x3x224x224 or --shape {1}=1x128:int64", problem,
         spec.name);
}

PendingInput start_input(const InputSlot& slot, std::size_t index, std::size_t which,
                         const InputFiles& files) {
  PendingInput input{&slot, slot.specs[which], index, nullptr, {}, {}};
  const InputRequest* request = slot.request;
  if (request != nullptr && !request->file.empty()) input.file = &files.at(request->file);
  if (request != nullptr) {
    const Shape& shape = input.file != nullptr ? input.file->info.shape : request->shape;
    input.sizes.assign(shape.begin(), shape.end());
    input.axes = input.spec->axes.value_or(std::vector<Axis>(shape.size()));
    const bool fixed = std::ranges::any_of(
        input.axes, [](const Axis& axis) { return axis.fixed || !axis.size.has_value(); });
    if (input.axes.size() != shape.size() && fixed) {
      reject("input '{}' has {} axes, {}, but {} has {}", input.spec->name, input.axes.size(),
             describe(input.axes), format_shape(shape), shape.size());
    }
    input.axes.resize(shape.size());
    if (request->from_data) input.sizes[0].reset();
    // Inputs that borrow their axes from another model must learn those symbols' sizes from this
    // one.
    const auto declared = first_known(input, [](const InputSpec& spec) { return spec.axes; });
    if (!input.spec->axes && declared && declared->size() == shape.size()) {
      for (std::size_t i = 0; i < shape.size(); ++i) input.axes[i].symbol = (*declared)[i].symbol;
    }
    return input;
  }
  const auto axes = first_known(input, [](const InputSpec& spec) { return spec.axes; });
  if (!axes) reject_unknown_shape(input);
  input.axes = *axes;
  if (!input.spec->axes) {
    for (Axis& axis : input.axes) axis.fixed = false;
  }
  input.sizes.resize(axes->size());
  return input;
}

/// Axis 0 is the batch axis of the first input that has axes, and of those that resemble it.
void mark_batched(std::vector<PendingInput>& inputs) {
  const PendingInput* lead = nullptr;
  for (PendingInput& input : inputs) {
    if (input.axes.empty() || input.sizes[0] == 0) continue;
    const Axis& axis = input.axes[0];
    if (lead == nullptr) {
      lead = &input;
      input.batched = axis.symbol.empty() || input.axes.size() > 1 ||
                      !mentions(axis.symbol, {"seq", "len", "sample", "time", "token"});
    } else if (!axis.symbol.empty() && !lead->axes[0].symbol.empty()) {
      input.batched =
          axis.symbol == lead->axes[0].symbol ? lead->batched : mentions(axis.symbol, {"batch"});
    } else if (input.sizes[0] && lead->sizes[0]) {
      input.batched = input.sizes[0] == lead->sizes[0];
    } else {
      input.batched = !axis.size || axis.size == lead->axes[0].size;
    }
    input.batched = input.batched || (input.file != nullptr && input.slot->request->from_data);
  }
}

void apply_image_size(std::vector<PendingInput>& inputs, const Shape& size) {
  bool applied = false;
  for (PendingInput& input : inputs) {
    if (input.axes.size() != 4) continue;
    const auto channels = [&](std::size_t i) {
      const auto known = input.sizes[i] ? input.sizes[i] : input.axes[i].size;
      return known && *known <= 4;
    };
    const std::size_t rows = channels(3) && !channels(1) ? 1 : 2;
    input.sizes[rows] = size[0];
    input.sizes[rows + 1] = size[1];
    applied = true;
  }
  if (!applied) reject("--image-size needs an input with four axes; use --shape for this model");
}

/// Gives open axes the size that their symbol has elsewhere.
void share_symbols(std::vector<PendingInput>& inputs) {
  std::map<std::string, std::int64_t> known;
  for (const PendingInput& input : inputs) {
    for (std::size_t i = 0; i < input.axes.size(); ++i) {
      const std::string& symbol = input.axes[i].symbol;
      if (const auto size = input.sizes[i]; size && !symbol.empty()) known.emplace(symbol, *size);
    }
  }
  for (PendingInput& input : inputs) {
    for (std::size_t i = 0; i < input.axes.size(); ++i) {
      const auto found = known.find(input.axes[i].symbol);
      if (!input.sizes[i] && found != known.end()) input.sizes[i] = found->second;
    }
  }
}

void take_declared_sizes(std::vector<PendingInput>& inputs, bool fixed_only) {
  for (PendingInput& input : inputs) {
    for (std::size_t i = 0; i < input.axes.size(); ++i) {
      if (input.sizes[i]) continue;
      input.sizes[i] = first_known(input, [&](const InputSpec& spec) {
        const bool usable = spec.axes && spec.axes->size() == input.axes.size() &&
                            (spec.axes->at(i).fixed || !fixed_only);
        return usable ? spec.axes->at(i).size : std::nullopt;
      });
    }
  }
  share_symbols(inputs);
}

Shape finish_shape(const PendingInput& input) {
  Shape shape;
  std::vector<std::string> open;
  const bool is_image = input.axes.size() == 4 && !holds_tokens(input) &&
                        !slot_mentions(input, {"past", "cache", "attention"});
  for (std::size_t i = 0; i < input.axes.size(); ++i) {
    const std::string& symbol = input.axes[i].symbol;
    if (!input.sizes[i]) open.push_back(symbol.empty() ? std::to_string(i) : "'" + symbol + "'");
    const std::int64_t image = i == 1 ? 3 : 224;
    shape.push_back(input.sizes[i].value_or(is_image ? image : 128));
  }
  if (!open.empty()) {
    reject("input '{}' {} leaves axis {} free; give its size, as in --shape {}={}",
           input.spec->name, describe(input.axes), join(open, " and "), input.spec->name,
           format_shape(shape));
  }
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (input.axes[i].fixed && input.axes[i].size != shape[i]) {
      reject("input '{}' has shape {}, so it cannot take {}: the model fixes {}", input.spec->name,
             describe(input.axes), format_shape(shape),
             i == 0 ? "the batch size" : fmt::format("axis {}", i));
    }
  }
  return shape;
}

DType choose_dtype(const PendingInput& input) {
  const InputSpec& spec = *input.spec;
  const auto adapted = [&](DType type) {
    return is_float(type) && scalars_of(type) == 1 ? spec.float_type.value_or(type) : type;
  };
  if (input.file != nullptr) {
    const DType held = input.file->info.dtype;
    if (spec.dtype && ((is_float(held) && !is_float(*spec.dtype)) ||
                       scalars_of(held) > scalars_of(*spec.dtype))) {
      reject("input '{}' is {}, but {} holds {}; save its {} instead", spec.name,
             name_of(*spec.dtype), input.slot->request->file, name_of(held),
             is_float(*spec.dtype) ? "real part" : "values as integers");
    }
    return adapted(spec.dtype.value_or(held));
  }
  if (const InputRequest* request = input.slot->request; request != nullptr && request->dtype) {
    const DType typed = spec.float_type_is_forced ? adapted(*request->dtype) : *request->dtype;
    if (spec.dtype && typed != adapted(*spec.dtype)) {
      reject("input '{}' is {}, not {}", spec.name, name_of(adapted(*spec.dtype)), name_of(typed));
    }
    return typed;
  }
  const bool integers = slot_mentions(input, {"_ids", "token_id", "attention_mask", "indices"});
  return adapted(first_known(input, [](const InputSpec& known) {
                   return known.dtype;
                 }).value_or(integers ? DType::int64 : DType::fp32));
}

bool same_but_for_batch(const Shape& a, const Shape& b) {
  return a == b ||
         (a.size() == b.size() && a[0] > 0 && std::equal(a.begin() + 1, a.end(), b.begin() + 1));
}

void choose_fill(const PendingInput& input, InputRecipe& recipe) {
  const TensorInfo& info = recipe.info;
  if (input.file != nullptr && !same_but_for_batch(input.file->info.shape, info.shape)) {
    reject("{} has shape {}, which cannot become {}", input.slot->request->file,
           format_shape(input.file->info.shape), format_shape(info.shape));
  }
  if (input.file != nullptr) recipe.source = std::make_shared<InputSource>(*input.file);
  recipe.has_rows = input.file != nullptr && input.batched;
  std::optional<std::int64_t> bound;
  for (const InputSpec* spec : input.slot->specs) {
    if (spec == nullptr) continue;
    if (spec->index_bound && (!bound || spec->index_bound < bound)) bound = spec->index_bound;
    if (recipe.source == nullptr && spec->example &&
        is_float(spec->example->info.dtype) == is_float(info.dtype) &&
        scalars_of(spec->example->info.dtype) <= scalars_of(info.dtype) &&
        same_but_for_batch(spec->example->info.shape, info.shape)) {
      recipe.source = std::make_shared<InputSource>(InputSource::of(*spec->example));
    }
  }
  if (recipe.source != nullptr) {
    recipe.fill = Fill::copy;
  } else if (is_mask(input, info.dtype) && slot_mentions(input, {"padding_mask"})) {
    recipe.fill = Fill::zeros;  // PyTorch's padding masks mark what to ignore.
  } else if (is_mask(input, info.dtype)) {
    recipe.fill = Fill::ones;
  } else if (is_float(info.dtype)) {
    recipe.fill = Fill::normal;
  } else if (slot_mentions(input, {"token_type", "segment"})) {
    recipe.fill = Fill::zeros;
  } else if (slot_mentions(input, {"position"})) {
    recipe.fill = Fill::positions;
  } else {
    const bool pixels = !bound && info.dtype != DType::boolean && bits_of(info.dtype) <= 8;
    recipe.fill = pixels ? Fill::bytes : Fill::indices;
    // 0 and 1 are the only indices that are valid for nearly every table.
    if (info.dtype != DType::boolean)
      recipe.index_bound = std::max<std::int64_t>(bound.value_or(2), 1);
  }
}

/// Tells whether a small input is named or typed as lengths and settings are.
bool looks_like_control(const PendingInput& input, const TensorInfo& info) {
  constexpr std::size_t most_settings = 8;
  const std::size_t rows = input.batched ? static_cast<std::size_t>(info.shape[0]) : 1;
  const std::size_t values = info.elements();
  if (values == 0 || (values > most_settings && values > rows)) return false;
  if (slot_mentions(input, {"len", "size", "shape", "scale", "step", "count", "num_", "rate",
                            "duration", "speed", "temperature", "top_k", "thresh", "offset"}))
    return true;
  return !is_float(info.dtype) && bits_of(info.dtype) >= 32 && info.shape.size() <= 1 &&
         (values == 1 || !input.batched) && !holds_tokens(input) &&
         !slot_mentions(input, {"label", "target", "class", "mask", "position"});
}

/// A model that fixes its batch size takes the rows of a file that many at a time.
void take_fixed_batch(PendingInput& input) {
  if (input.file == nullptr || !input.batched) return;
  const auto fixed = first_known(input, [&](const InputSpec& spec) {
    const bool usable =
        spec.axes && spec.axes->size() == input.axes.size() && spec.axes->front().fixed;
    return usable ? spec.axes->front().size : std::nullopt;
  });
  if (fixed && *fixed > 0 && fixed < input.sizes[0]) input.sizes[0] = fixed;
}

}  // namespace

ResolvedInputs resolve_inputs(const CasePlan& plan, const InputFiles& files,
                              std::span<const ModelInfo* const> models, std::size_t which) {
  const std::vector<InputSlot> slots = line_up_inputs(models, plan.inputs);
  std::vector<PendingInput> inputs;
  for (const InputSpec& spec : models[which]->inputs) {
    const auto slot = std::ranges::find(slots, &spec, [&](auto& s) { return s.specs[which]; });
    const bool needed_by_namesake = std::ranges::any_of(slot->specs, [&](const InputSpec* other) {
      return other != nullptr && other->required &&
             (other->name == spec.name || spec.follows_others || slot == slots.begin());
    });
    if (slot->request != nullptr || needed_by_namesake) {
      inputs.push_back(
          start_input(*slot, static_cast<std::size_t>(slot - slots.begin()), which, files));
    }
  }

  mark_batched(inputs);
  const auto lead = std::ranges::find(inputs, true, &PendingInput::batched);
  if (plan.batch && lead == inputs.end()) reject("--batch needs an input with a batch axis");
  for (PendingInput& input : inputs) {
    if (plan.batch && input.batched) input.sizes[0] = plan.batch;
    if (!plan.batch && input.axes.size() > 1) take_fixed_batch(input);
  }
  if (plan.image_size) apply_image_size(inputs, *plan.image_size);
  share_symbols(inputs);
  take_declared_sizes(inputs, true);
  take_declared_sizes(inputs, false);

  ResolvedInputs resolved;
  if (lead != inputs.end()) {
    resolved.batch_defaulted = !lead->sizes[0];
    resolved.items = lead->sizes[0].value_or(1);
  }
  for (PendingInput& input : inputs) {
    if (input.batched && !input.sizes[0]) input.sizes[0] = resolved.items;
  }
  share_symbols(inputs);
  for (const PendingInput& input : inputs) {
    InputRecipe& recipe = resolved.recipes.emplace_back();
    recipe.info = {input.spec->name, choose_dtype(input), finish_shape(input)};
    recipe.slot = input.slot_index;
    choose_fill(input, recipe);
    recipe.is_drawn = input.file == nullptr && recipe.source != nullptr &&
                      recipe.source->info.shape == recipe.info.shape &&
                      std::ranges::all_of(input.slot->specs, [](const InputSpec* spec) {
                        return spec == nullptr || spec->is_drawn;
                      });
    recipe.is_control = looks_like_control(input, recipe.info);
    recipe.is_structural = is_mask(input, recipe.info.dtype) ||
                           (!is_float(recipe.info.dtype) &&
                            slot_mentions(input, {"token_type", "segment", "position"}));
    if (recipe.has_rows) resolved.rows = std::max(resolved.rows, recipe.source->rows());
  }
  return resolved;
}

void leave_out_last_rows(ResolvedInputs& inputs, std::int64_t count) {
  if (count == 0 || count >= inputs.rows) return;
  inputs.rows -= count;
  for (InputRecipe& recipe : inputs.recipes) {
    if (!recipe.has_rows || recipe.source->rows() <= inputs.rows) continue;
    InputSource shorter = *recipe.source;
    shorter.info.shape[0] = inputs.rows;
    recipe.source = std::make_shared<InputSource>(std::move(shorter));
  }
}

}  // namespace infermeter
