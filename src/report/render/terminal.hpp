#pragma once

#include <cstddef>
#include <string>

#include "model/result.hpp"

namespace infermeter {

inline constexpr std::size_t default_width = 100;

/// The tables, as plain text of at most `width` columns.
[[nodiscard]] std::string render_tables(const Result& result, std::size_t width = default_width);

/// One line or paragraph for each warning, naming the cases that it applies to.
[[nodiscard]] std::string render_warnings(const Result& result, std::size_t width = default_width);

}  // namespace infermeter
