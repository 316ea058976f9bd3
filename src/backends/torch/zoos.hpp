#pragma once

#include <optional>
#include <string>
#include <vector>

namespace infermeter::torch {

/// Returns the Python package that loads the target by its name, and that also brings its tokenizer
/// or image transform: "timm", "open_clip" or "transformers".
[[nodiscard]] std::optional<std::string> zoo_of(const std::string& target);

/// Refuses a zoo's target that names no model. Returns the files of one that lies in a folder.
[[nodiscard]] std::vector<std::string> check_zoo_target(const std::string& target);

}  // namespace infermeter::torch
