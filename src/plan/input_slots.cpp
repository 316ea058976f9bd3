#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "plan/inputs.hpp"

namespace infermeter {
namespace {

/// A kernel's names only count its inputs, so they are looked at only if `of_kernel` says so.
InputSlot* find_named(std::vector<InputSlot>& slots, const std::string& name,
                      bool of_kernel = false) {
  const auto found = std::ranges::find_if(slots, [&](const InputSlot& slot) {
    return std::ranges::any_of(slot.specs, [&](auto* s) {
      return s && s->name == name && s->follows_others == of_kernel;
    });
  });
  return found == slots.end() ? nullptr : &*found;
}

void add_model(std::vector<InputSlot>& slots, const ModelInfo& model, std::size_t index,
               std::size_t model_count) {
  std::vector<const InputSpec*> unmatched;
  for (const InputSpec& spec : model.inputs) {
    if (InputSlot* slot = spec.follows_others ? nullptr : find_named(slots, spec.name)) {
      slot->specs[index] = &spec;
    } else {
      unmatched.push_back(&spec);
    }
  }
  // Names that are partly shared mean what they say: the rest are different inputs.
  const bool by_position = unmatched.size() == model.inputs.size();
  for (std::size_t i = 0; i < unmatched.size(); ++i) {
    const bool fresh = !by_position || i >= slots.size();
    if (fresh) slots.push_back({std::vector<const InputSpec*>(model_count), nullptr});
    (fresh ? slots.back() : slots[i]).specs[index] = unmatched[i];
  }
}

std::vector<std::string> names_in(const std::vector<InputSlot>& slots) {
  std::vector<std::string> names;
  for (const InputSlot& slot : slots) {
    for (const InputSpec* spec : slot.specs) {
      if (spec != nullptr && std::ranges::count(names, spec->name) == 0)
        names.push_back(spec->name);
    }
  }
  return names;
}

/// Returns the input that must be given, if there is just one.
InputSlot* find_sole(std::vector<InputSlot>& slots) {
  const auto is_required = [](const InputSlot& slot) {
    return std::ranges::any_of(slot.specs, [](auto* spec) { return spec && spec->required; });
  };
  if (std::ranges::count_if(slots, is_required) != 1) return nullptr;
  return &*std::ranges::find_if(slots, is_required);
}

}  // namespace

std::vector<InputSlot> line_up_inputs(std::span<const ModelInfo* const> models,
                                      std::span<const InputRequest> requests) {
  std::vector<InputSlot> slots;
  for (std::size_t i = 0; i < models.size(); ++i) {
    if (models[i] != nullptr) add_model(slots, *models[i], i, models.size());
  }
  for (const InputRequest& request : requests) {
    if (request.name.empty()) continue;
    InputSlot* slot = find_named(slots, request.name);
    if (slot == nullptr) slot = find_named(slots, request.name, true);
    if (slots.empty()) reject("no input is named '{}': the model takes none", request.name);
    if (slot == nullptr && request.from_data) {
      if (std::ranges::count(requests, true, &InputRequest::from_data) == 1)
        slot = find_sole(slots);
      if (slot == nullptr) {
        reject(
            "{} fits no input; {}. Rename it, or leave it out: of what --preprocess returns, or by "
            "choosing a file's arrays with --data-column and its "
            "labels with --truth-column",
            request.file, suggest(request.name, names_in(slots)));
      }
    }
    if (slot == nullptr) {
      reject("no input is named '{}'; {}", request.name, suggest(request.name, names_in(slots)));
    }
    if (slot->request != nullptr) reject("input '{}' is given more than once", request.name);
    slot->request = &request;
  }
  // Requests without a name take the remaining inputs in order.
  for (const InputRequest& request : requests) {
    if (!request.name.empty()) continue;
    const auto slot = std::ranges::find(slots, nullptr, &InputSlot::request);
    if (slot == slots.end() && request.from_data) {
      reject(
          "no input is left for {}: the model takes {}, and --shape or --input may have named one "
          "with another shape than the data's",
          request.file, slots.size());
    }
    if (slot == slots.end()) {
      reject(
          "{} inputs were given, but the model takes {}. To measure several shapes, separate "
          "them with commas: --shape 1x16,1x128",
          requests.size(), slots.size());
    }
    slot->request = &request;
  }
  return slots;
}

}  // namespace infermeter
