#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/spelling.hpp"
#include "base/units.hpp"

// These are the parts of a result that `--layers` adds.
namespace infermeter {

/// A layer is what a runtime times as one, which may be several of the source model's.
struct Layer {
  std::string name;
  std::string kind;
  Seconds time{};  ///< It is that of one call. On a GPU, it is the time of the kernels.
  double share = 0;
  /// It does the work of these layers of the source model. There are none if that is not known.
  std::vector<std::string> sources;
  std::optional<std::vector<std::string>> kernels;
};

/// The last of a contender's layers has this kind, and the time that no other accounts for.
inline constexpr const char* unaccounted_kind = "unaccounted";

/// A group holds the layers of two contenders that do the same work. One that could not be matched
/// has a time on one side only.
struct LayerGroup {
  std::string name;
  std::string kind;
  std::optional<Seconds> baseline;
  std::optional<Seconds> contender;
};

struct LayerError {
  std::string name;
  std::optional<double> error;  ///< This relative L2 error is absent if it is not finite.
};

enum class ErrorCause : std::uint8_t { overflow, nan, saturation, rounding, other_values };
constexpr auto spellings(ErrorCause /*tag*/) {
  return std::array{"overflow", "nan", "saturation", "rounding", "other-values"};
}

/// This is the first layer at which the error jumps.
struct ErrorJump {
  std::string layer;
  OpenEnum<ErrorCause> cause;
  double before = 0;  ///< No earlier layer had a larger error.
  std::optional<double> error;
  double peak = 0;  ///< This is the largest magnitude in the baseline's output of that layer.
};

struct LayerComparison {
  std::vector<LayerGroup> groups;
  /// These shares of the baseline's and of the contender's time in layers were matched.
  std::array<double, 2> matched{};
  std::vector<LayerError> errors;
  std::optional<ErrorJump> jump;
};

/// Names a layer or a group by its sources, as in "conv1 + bn1 + act1".
[[nodiscard]] std::string name_of_sources(const std::vector<std::string>& sources);

}  // namespace infermeter
