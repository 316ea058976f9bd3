#include "backends/tensorrt/signature.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter::trt {
namespace {

/// Engines keep no names for their axes, so axes of one place and one range are taken to be one.
std::string symbol_for(std::size_t axis, std::int64_t least, std::int64_t most) {
  return fmt::format("d{}={}..{}", axis, least, most);
}

InputSpec describe_port(const Port& port, std::size_t profile) {
  InputSpec input;
  input.name = port.name;
  input.dtype = port.dtype;
  auto& axes = input.axes.emplace();
  for (std::size_t i = 0; i < port.shape.size(); ++i) {
    const std::int64_t size = port.shape[i];
    if (port.holds_shape) {
      axes.push_back({size, true, "length of " + port.name});  // It is never the batch axis.
    } else if (size >= 0) {
      axes.push_back({size, true, symbol_for(i, size, size)});
    } else {
      const Range& range = port.ranges.at(profile);
      axes.push_back({range.optimum.at(i), false, symbol_for(i, range.min.at(i), range.max.at(i))});
    }
  }
  if (port.holds_shape && !port.ranges.empty()) {
    const Shape& values = port.ranges.at(profile).optimum;
    Tensor& example = input.example.emplace(Tensor::zeros({port.name, port.dtype, port.shape}));
    for (std::size_t i = 0; i < example.scalars(); ++i)
      example.set(i, static_cast<double>(values.at(i)));
  }
  return input;
}

/// Returns what a profile's range for `port` is compared with.
Shape extent_of(const Port& port, std::span<const Tensor> inputs) {
  const Tensor& input = inputs[place_of(port, inputs)];
  if (!port.holds_shape) return input.info.shape;
  Shape values(input.scalars());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::llround(input.get(i));
  return values;
}

bool holds(const Range& range, const Shape& extent) {
  return std::ranges::equal(range.min, extent, std::less_equal{}) &&
         std::ranges::equal(extent, range.max, std::less_equal{});
}

/// Says why `profile` does not hold `inputs`, if it does not.
std::optional<std::string> misfit(const Signature& signature, std::span<const Tensor> inputs,
                                  std::size_t profile) {
  for (const Port& port : signature.inputs) {
    if (port.ranges.empty()) continue;
    const Range& range = port.ranges.at(profile);
    if (const Shape extent = extent_of(port, inputs); !holds(range, extent)) {
      return fmt::format("profile {} takes {}'{}' from {} to {}, not {}", profile,
                         port.holds_shape ? "the values of " : "", port.name,
                         format_shape(range.min), format_shape(range.max), format_shape(extent));
    }
  }
  return std::nullopt;
}

double distance_from_optimum(const Signature& signature, std::span<const Tensor> inputs,
                             std::size_t profile) {
  const auto scale = [](std::int64_t size) {
    return std::asinh(static_cast<double>(size));  // This is like a logarithm, but allows 0 and -1.
  };
  double distance = 0;
  for (const Port& port : signature.inputs) {
    if (port.ranges.empty()) continue;
    const Shape extent = extent_of(port, inputs);
    for (std::size_t i = 0; i < extent.size(); ++i)
      distance += std::abs(scale(extent[i]) - scale(port.ranges.at(profile).optimum.at(i)));
  }
  return distance;
}

void require_row_major(std::span<const Port> ports, std::size_t profile) {
  for (const Port& port : ports) {
    if (port.layouts.at(profile).empty()) continue;
    reject(
        "tensor '{}' is laid out as \"{}\", and only linear inputs and outputs can be measured. "
        "Build the engine with the default formats",
        port.name, port.layouts[profile]);
  }
}

}  // namespace

std::size_t place_of(const Port& port, std::span<const Tensor> inputs) {
  const auto input = std::ranges::find(inputs, port.name, [](auto& t) { return t.info.name; });
  if (input == inputs.end()) reject("input '{}' was not given", port.name);
  return static_cast<std::size_t>(input - inputs.begin());
}

void require_profile(const Signature& signature, std::size_t profile) {
  if (profile < signature.profiles) return;
  reject("profile={}: the engine has {} optimisation profile{}, counted from 0", profile,
         signature.profiles, signature.profiles == 1 ? "" : "s");
}

std::vector<InputSpec> describe_inputs(const Signature& signature, std::size_t profile) {
  std::vector<InputSpec> inputs;
  // Shape tensors come last, since the first input decides what the batch axis is.
  for (const bool shapes : {false, true}) {
    for (const Port& port : signature.inputs) {
      if (port.holds_shape == shapes) inputs.push_back(describe_port(port, profile));
    }
  }
  return inputs;
}

std::size_t choose_profile(const Signature& signature, std::span<const Tensor> inputs,
                           std::optional<std::size_t> wanted) {
  std::vector<std::size_t> fitting;
  std::vector<std::string> reasons;
  for (std::size_t profile = 0; profile < signature.profiles; ++profile) {
    if (wanted.value_or(profile) != profile) continue;
    if (auto reason = misfit(signature, inputs, profile)) {
      reasons.push_back(std::move(*reason));
    } else {
      fitting.push_back(profile);
    }
  }
  if (fitting.empty()) {
    reject("the shape is outside the engine's optimisation profile: {}", join(reasons, "; "));
  }
  const std::size_t best = std::ranges::min(fitting, {}, [&](std::size_t profile) {
    return distance_from_optimum(signature, inputs, profile);
  });
  require_row_major(signature.inputs, best);
  require_row_major(signature.outputs, best);
  return best;
}

}  // namespace infermeter::trt
