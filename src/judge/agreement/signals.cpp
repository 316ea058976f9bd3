// These are the rules for embeddings and for images: `cosine` and `psnr`.

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/format.h>

#include "judge/agreement/closeness.hpp"
#include "judge/agreement/pairing.hpp"
#include "judge/agreement/rules.hpp"

namespace infermeter {
namespace {

constexpr double usual_cosine = 0.999;
constexpr double usual_psnr = 30;

RowVerdict not_finite(const Tensor& output) {
  return plainly_wrong(
      fmt::format("output '{}' has NaN or infinite values on one side or both", output.info.name));
}

/// The states of a row's tokens are averaged, as sentence embeddings are made.
std::vector<double> embedding_of(const Tensor& output, bool of_tokens) {
  std::vector<double> values = values_of(output);
  if (!of_tokens) return values;
  const auto width = static_cast<std::size_t>(output.info.shape.back());
  for (std::size_t i = width; i < values.size(); ++i) values[i % width] += values[i];
  values.resize(width);
  return values;
}

RowVerdict compare_directions(const RowOutputs& row, const Tensor& a, const Tensor& b) {
  if (!same_layout(a, b)) return plainly_wrong(describe_layouts(a, b));
  const Shape& shape = a.info.shape;
  const bool of_tokens = shape.size() == 3 && shape[0] == 1 &&
                         (is_named(a, {"hidden", "token"}) || is_named(b, {"hidden", "token"}));
  const std::vector<double> xs = embedding_of(a, of_tokens);
  const std::vector<double> ys = embedding_of(b, of_tokens);
  // Each line of a matrix is an embedding of its own.
  const std::size_t width =
      shape.size() == 2 && shape[1] > 1 ? static_cast<std::size_t>(shape[1]) : xs.size();
  double lowest = 1;
  bool proves = false;
  for (std::size_t first = 0; first < xs.size(); first += width) {
    double aa = 0;
    double bb = 0;
    double ab = 0;
    for (std::size_t i = first; i < first + width; ++i) {
      aa += xs[i] * xs[i];
      bb += ys[i] * ys[i];
      ab += xs[i] * ys[i];
    }
    if (!std::isfinite(aa + bb)) return not_finite(b);
    if (aa == 0 && bb == 0) continue;
    proves = true;
    lowest = std::min(lowest, aa > 0 && bb > 0 ? ab / std::sqrt(aa) / std::sqrt(bb) : 0);
  }
  // Two unit vectors that are `tolerance` apart have this cosine.
  const double explained = 1 - (row.tolerance * row.tolerance / 2);
  const double least = row.tolerance_is_typed ? explained : std::min(explained, usual_cosine);
  if (lowest >= least - 1e-12) return {.agrees = true, .proves = proves};
  return {
      false, 1 - lowest,
      fmt::format("output '{}' has a cosine of {:.6g}, below {:.6g}", b.info.name, lowest, least)};
}

RowVerdict compare_pictures(const RowOutputs& row, const Tensor& a, const Tensor& b) {
  if (!same_layout(a, b)) return plainly_wrong(describe_layouts(a, b));
  const std::vector<double> xs = values_of(a);
  const std::vector<double> ys = values_of(b);
  double squares = 0;
  for (std::size_t i = 0; i < xs.size(); ++i) squares += (xs[i] - ys[i]) * (xs[i] - ys[i]);
  if (!std::isfinite(squares)) return not_finite(b);
  const auto [low, high] = std::ranges::minmax(xs);
  if (squares == 0) return {.agrees = true, .proves = high > low};
  // Nothing says on what scale floating-point pixels are, so the baseline's own range stands in.
  const double range = bits_of(a.info.dtype) == 8 && !is_float(a.info.dtype) ? 255
                       : high > low                                          ? high - low
                                                                             : std::abs(high);
  const double psnr = 10 * std::log10(range * range * static_cast<double>(xs.size()) / squares);
  const double least = row.tolerance_is_typed ? -20 * std::log10(row.tolerance) : usual_psnr;
  if (psnr >= least) return {true};
  return {false, -psnr,
          fmt::format("output '{}' has a PSNR of {:.1f} dB, below {:.1f} dB", b.info.name, psnr,
                      least)};
}

}  // namespace

RowVerdict same_direction(const RowOutputs& row) {
  std::vector<const Tensor*> chosen;
  for (const Tensor& output : row.baseline) {
    if (output.content == Content::numbers && is_float(output.info.dtype) &&
        output.info.elements() > 1 && !holds_detections(output))
      chosen.push_back(&output);
  }
  // A model that gives finished embeddings is judged on those alone.
  const auto is_finished = [](const Tensor* output) {
    return is_named(*output, {"embed"}) && output->info.shape.size() <= 2;
  };
  if (std::ranges::any_of(chosen, is_finished)) std::erase_if(chosen, std::not_fn(is_finished));
  if (chosen.empty()) reject_rule("cosine", "a vector of floating-point numbers", row.baseline);
  return worst_of_outputs(row, chosen, compare_directions);
}

RowVerdict same_picture(const RowOutputs& row) {
  constexpr std::size_t shortest_sound = 1024;
  std::vector<const Tensor*> chosen;
  for (const Tensor& output : row.baseline) {
    const TensorInfo& info = output.info;
    const bool is_plane = std::ranges::count_if(info.shape, [](auto size) { return size > 1; }) > 1;
    if (output.content == Content::numbers && !output.data.empty() &&
        (is_float(info.dtype) || (bits_of(info.dtype) <= 16 && info.dtype != DType::boolean)) &&
        (is_plane || info.elements() >= shortest_sound) && !is_named(output, {"logit"}) &&
        !holds_detections(output))
      chosen.push_back(&output);
  }
  if (chosen.empty()) reject_rule("psnr", "an image or a sound", row.baseline);
  return worst_of_outputs(row, chosen, compare_pictures);
}

}  // namespace infermeter
