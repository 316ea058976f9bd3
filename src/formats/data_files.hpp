#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "formats/prompts.hpp"
#include "plan/plan.hpp"

namespace infermeter {

enum class DataKind : std::uint8_t { text, images, arrays };
constexpr auto spellings(DataKind /*tag*/) { return std::array{"text", "images", "arrays"}; }

/// This is what `--data` holds, before a tokenizer or a transform has seen it.
struct UserData {
  DataKind kind = DataKind::text;
  /// An image's value is its path, and its truth is its folder. An .npz file is left to NumPy, so
  /// it has none.
  Examples examples;
};

/// Refuses data that is missing or malformed, and flags that do not suit its kind.
[[nodiscard]] UserData read_data(const DataRequest& request);

}  // namespace infermeter
