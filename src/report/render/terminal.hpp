#pragma once

#include <cstddef>
#include <string>

#include "report/sources.hpp"

namespace infermeter {

inline constexpr std::size_t default_width = 100;

/// Writes the tables as plain text of at most `width` columns.
[[nodiscard]] std::string render_tables(const Result& result, std::size_t width = default_width);

/// Writes the tables for standard output. Long names are shortened to what differs, if that is a
/// terminal or a table would not fit otherwise.
[[nodiscard]] std::string render_screen(const Result& result, std::size_t width, bool is_terminal);

/// Writes each warning once, with the cases that it applies to.
[[nodiscard]] std::string render_warnings(const Result& result, std::size_t width = default_width);

/// Writes the lines that set one of several results apart, and nothing for a lone one.
[[nodiscard]] std::string source_heading(Sources sources, const Source& source);

}  // namespace infermeter
