#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "base/error.hpp"
#include "base/random.hpp"
#include "plan/inputs.hpp"

namespace infermeter {
namespace {

/// This is the output function of SplitMix64 (Steele, Lea and Flood, 2014).
std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31U);
}

/// A sum of three entries from tables of normal values is normal too, and takes a twentieth of the
/// time that drawing one does. A check needs several inputs, each of which may be large.
Tensor draw_normal_quickly(const InputRecipe& recipe, std::uint64_t seed) {
  constexpr std::size_t table_size = 1024;
  Random random(seed, recipe.slot + 1);
  std::array<float, 3 * table_size> table{};
  for (float& entry : table) entry = static_cast<float>(random.normal() / std::numbers::sqrt3);
  const std::uint64_t start = random.below(std::numeric_limits<std::uint64_t>::max());
  Tensor tensor = Tensor::zeros(recipe.info);
  const float* entries = table.data();
  std::byte* data = tensor.data.data();
  const bool is_fp32 = recipe.info.dtype == DType::fp32;
  for (std::size_t i = 0, n = tensor.scalars(); i < n; ++i) {
    const std::uint64_t bits = scramble(start + i);
    const float value = entries[bits % table_size] +
                        entries[table_size + ((bits >> 16U) % table_size)] +
                        entries[(2 * table_size) + ((bits >> 32U) % table_size)];
    if (is_fp32) {
      std::memcpy(data + (i * sizeof value), &value, sizeof value);
    } else {
      tensor.set(i, value);
    }
  }
  return tensor;
}

/// Multiplies each value by 0.5 to 1. Equal values get one factor, so zeros, signs, symmetry and
/// upper bounds stay as they are.
void shrink_fractions(Tensor& tensor, std::uint64_t seed) {
  for (std::size_t i = 0, n = tensor.scalars(); i < n; ++i) {
    const double value = tensor.get(i);
    const std::uint64_t bits = scramble(seed ^ std::bit_cast<std::uint64_t>(value));
    tensor.set(i, value * (0.5 + (static_cast<double>(bits >> 11U) * 0x1p-54)));
  }
}

/// Moves the values towards the least of them, and leaves the greatest. Indices stay within their
/// tables, and offsets keep their order and their ends.
void shrink_integers(Tensor& tensor, std::uint64_t seed) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  for (std::size_t i = 0, n = tensor.scalars(); i < n; ++i) {
    least = std::min(least, tensor.get(i));
    greatest = std::max(greatest, tensor.get(i));
  }
  const double factor = 0.5 + (0.45 * Random(seed).uniform());
  for (std::size_t i = 0, n = tensor.scalars(); i < n; ++i) {
    if (const double value = tensor.get(i); value > least && value < greatest)
      tensor.set(i, least + std::floor((value - least) * factor));
  }
}

/// Every contender changes the values in the source's own type, so that all get the same ones.
/// Returns nothing if the contender's type cannot hold what comes of that.
std::optional<Tensor> derive_from_source(InputRecipe recipe, std::uint64_t seed) {
  const bool fractions = is_float(recipe.info.dtype);
  recipe.source = std::make_shared<InputSource>(InputSource{
      recipe.source->info,
      [original = recipe.source, seed, fractions](std::int64_t first, std::int64_t count) {
        Tensor rows = original->read(first, count);
        fractions&& is_float(rows.info.dtype) ? shrink_fractions(rows, seed)
                                              : shrink_integers(rows, seed);
        return rows;
      }});
  try {
    return make_input(recipe, seed);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool may_vary(const InputRecipe& recipe) {
  if (recipe.is_control || recipe.is_structural || recipe.info.elements() == 0) return false;
  if (recipe.fill != Fill::copy) return true;
  // A short list of integers may be a shape.
  constexpr std::size_t longest_shape = 8;
  return is_float(recipe.info.dtype) || recipe.info.shape.size() > 1 ||
         recipe.info.elements() > longest_shape;
}

}  // namespace

std::optional<UnseenInputs> take_drawn_inputs(std::span<const InputRecipe> recipes,
                                              std::vector<Tensor> drawn) {
  if (drawn.size() != recipes.size()) return std::nullopt;
  for (std::size_t i = 0; i < drawn.size(); ++i) {
    InputRecipe recipe = recipes[i];
    if (drawn[i].info.shape != recipe.info.shape) return std::nullopt;
    if (drawn[i].info.dtype == recipe.info.dtype) continue;
    recipe.source = std::make_shared<InputSource>(InputSource::of(drawn[i]));
    drawn[i] = make_input(recipe, 0);
  }
  return UnseenInputs{std::move(drawn)};
}

std::optional<UnseenInputs> make_unseen_inputs(std::span<const InputRecipe> recipes,
                                               std::uint64_t seed, std::uint64_t variant) {
  if (std::ranges::none_of(recipes, may_vary)) return std::nullopt;
  const auto holds_given_integers = [](const InputRecipe& recipe) {
    return recipe.fill == Fill::copy && !is_float(recipe.info.dtype);
  };
  // A wrong index can cost a worker its GPU context, so given integers are the last resort.
  const bool only_integers = std::ranges::all_of(recipes, [&](const InputRecipe& recipe) {
    return holds_given_integers(recipe) || !may_vary(recipe);
  });
  const std::uint64_t own_seed = scramble(scramble(seed) + variant);
  UnseenInputs unseen;
  for (const InputRecipe& recipe : recipes) {
    if (!may_vary(recipe) || (holds_given_integers(recipe) && !only_integers)) {
      unseen.inputs.push_back(make_input(recipe, seed));
    } else if (recipe.fill == Fill::copy) {
      std::optional<Tensor> derived = derive_from_source(recipe, own_seed);
      if (!derived) return std::nullopt;
      unseen.inputs.push_back(std::move(*derived));
      unseen.derived = true;
    } else if (recipe.fill == Fill::normal) {
      unseen.inputs.push_back(draw_normal_quickly(recipe, own_seed));
    } else {
      unseen.inputs.push_back(make_input(recipe, own_seed));
    }
  }
  // Zeros stay zeros, and integers of two values stay as they are.
  for (std::size_t i = 0; i < recipes.size(); ++i) {
    if (!may_vary(recipes[i])) continue;
    if (recipes[i].fill != Fill::copy || unseen.inputs[i].data != make_input(recipes[i], seed).data)
      return unseen;
  }
  return std::nullopt;
}

}  // namespace infermeter
