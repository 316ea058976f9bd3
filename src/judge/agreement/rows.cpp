#include "judge/agreement/rows.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "base/units.hpp"
#include "judge/agreement/pairing.hpp"

namespace infermeter {
namespace {

/// torchvision's detectors give a list with a dict for each image, whose outputs are named like
/// "3.boxes". This returns the 3.
std::optional<std::int64_t> image_number(const Tensor& output) {
  const std::vector<std::string> steps = split(output.info.name, '.');
  return steps.size() < 2 ? std::nullopt : to_integer(steps[steps.size() - 2]);
}

std::int64_t listed_images(std::span<const Tensor> outputs) {
  return std::ranges::count_if(outputs, [](const Tensor& output) {
    return output.info.name.ends_with(".boxes") && image_number(output);
  });
}

bool has_batch_axis(const Tensor& output, std::int64_t batch) {
  return output.content == Content::numbers && !output.info.shape.empty() &&
         output.info.shape[0] == batch;
}

/// Returns the output's place in the outermost list or tuple that holds it.
std::optional<std::int64_t> place_in_list(const Tensor& output) {
  const auto step = std::ranges::find_if(output.path, [](auto& one) { return one[0] == '['; });
  return step == output.path.end() ? std::nullopt : to_integer(step->substr(1));
}

/// Tells whether the result is a list with an item for each row, as of labels or of small dicts.
/// The items of a tuple of different quantities seldom start alike.
bool is_list_of_rows(std::span<const Tensor> outputs, std::int64_t batch) {
  std::set<std::int64_t> places;
  for (const Tensor& output : outputs) {
    const auto place = place_in_list(output);
    if (!place || *place >= batch || has_batch_axis(output, batch)) return false;
    const Tensor& first = outputs[0];
    if (places.insert(*place).second &&
        (output.content != first.content || output.info.dtype != first.info.dtype ||
         output.info.shape.size() != first.info.shape.size()))
      return false;
  }
  return batch > 1 && std::ssize(places) == batch;
}

/// Returns a tensor of `shape` that is made of these equally long `blocks` of `source`.
Tensor gather_blocks(const Tensor& source, Shape shape, std::span<const std::size_t> blocks) {
  Tensor part = Tensor::zeros({source.info.name, source.info.dtype, std::move(shape)});
  part.path = source.path;
  if (part.data.empty()) return part;
  const std::size_t scalars = part.scalars() / blocks.size();
  const std::size_t bytes = part.data.size() / blocks.size();
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (bits_of(part.info.dtype) >= 8) {
      std::memcpy(&part.data[i * bytes], &source.data[blocks[i] * bytes], bytes);
      continue;
    }
    for (std::size_t k = 0; k < scalars; ++k)
      part.set((i * scalars) + k, source.get((blocks[i] * scalars) + k));
  }
  return part;
}

const Tensor* find_attention_mask(std::span<const Tensor> inputs, std::int64_t batch) {
  const auto found = std::ranges::find_if(inputs, [&](const Tensor& input) {
    return input.info.name == "attention_mask" && input.info.shape.size() == 2 &&
           has_batch_axis(input, batch);
  });
  return found == inputs.end() ? nullptr : &*found;
}

/// Tells whether the output has values or a label for each token.
bool is_by_token(const Tensor& output, const Tensor& mask) {
  const Shape& shape = output.info.shape;
  return (shape.size() == 3 || (shape.size() == 2 && !is_float(output.info.dtype))) &&
         shape[1] == mask.info.shape[1];
}

/// Returns the places in the whole mask of the row's real tokens. There are none if the mask is
/// not made of zeros and ones.
std::vector<std::size_t> real_tokens(const Tensor& mask, std::size_t row) {
  const auto length = static_cast<std::size_t>(mask.info.shape[1]);
  std::vector<std::size_t> tokens;
  for (std::size_t i = row * length; i < (row + 1) * length; ++i) {
    if (mask.get(i) == 1) tokens.push_back(i);
    if (mask.get(i) != 1 && mask.get(i) != 0) return {};
  }
  return tokens;
}

}  // namespace

bool has_rows(std::span<const Tensor> outputs, std::int64_t batch) {
  if (const std::int64_t images = listed_images(outputs); images > 0) return images == batch;
  return is_list_of_rows(outputs, batch) ||
         std::ranges::any_of(outputs, [&](auto& output) { return has_batch_axis(output, batch); });
}

std::set<std::string> outputs_shared_by_rows(std::span<const Tensor> baseline,
                                             std::span<const Tensor> contender,
                                             std::int64_t batch) {
  std::set<std::string> names;
  if (listed_images(baseline) > 0 || is_list_of_rows(baseline, batch) ||
      !has_rows(contender, batch))
    return names;
  const Pairing pairing = pair_outputs(baseline, contender);
  for (const auto& [a, b] : pairing.pairs) {
    if (has_batch_axis(*a, batch) != has_batch_axis(*b, batch)) return {};
    if (a->content != Content::numbers || has_batch_axis(*a, batch)) continue;
    if (std::ranges::count(baseline, a->info.name, [](auto& one) { return one.info.name; }) > 1)
      return {};
    names.insert(a->info.name);
  }
  return names;
}

std::vector<Tensor> row_of(std::span<const Tensor> outputs, std::int64_t row, std::int64_t batch,
                           std::span<const Tensor> inputs, bool with_shared_values) {
  if (!has_rows(outputs, batch)) return {outputs.begin(), outputs.end()};
  std::vector<Tensor> parts;
  if (listed_images(outputs) > 0) {
    for (const Tensor& output : outputs) {
      if (image_number(output) != row) continue;
      std::string& name = parts.emplace_back(output).info.name;
      name.erase(0, name.rfind('.') + 1);
    }
    return parts;
  }
  if (is_list_of_rows(outputs, batch)) {
    std::ranges::copy_if(outputs, std::back_inserter(parts),
                         [&](const Tensor& output) { return place_in_list(output) == row; });
    return parts;
  }
  const auto place = static_cast<std::size_t>(row);
  const Tensor* mask = find_attention_mask(inputs, batch);
  const auto tokens = mask != nullptr ? real_tokens(*mask, place) : std::vector<std::size_t>{};
  for (const Tensor& output : outputs) {
    Shape shape = output.info.shape;
    if (!has_batch_axis(output, batch)) {
      if (with_shared_values || output.content != Content::numbers) {
        parts.push_back(output);
      } else {
        parts.emplace_back().info = output.info;
        parts.back().path = output.path;
      }
    } else if (!tokens.empty() && is_by_token(output, *mask)) {
      shape[0] = 1;
      shape[1] = std::ssize(tokens);
      parts.push_back(gather_blocks(output, std::move(shape), tokens));
    } else {
      shape[0] = 1;
      parts.push_back(gather_blocks(output, std::move(shape), {&place, 1}));
    }
  }
  return parts;
}

}  // namespace infermeter
