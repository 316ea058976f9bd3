#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace infermeter {

using Seconds = std::chrono::duration<double>;

/// Reads the whole of `text` as a finite number, or returns nothing.
[[nodiscard]] std::optional<double> to_number(std::string_view text);
[[nodiscard]] std::optional<std::int64_t> to_integer(std::string_view text);

// In the parsers, `what` names the flag or key that an error blames.

/// Reads a positive time such as "250ms", "1.5s" or "10m". A bare number is seconds.
[[nodiscard]] Seconds parse_duration(std::string_view text, std::string_view what);
/// Reads "2%" as 0.02. The sign is required, since a bare 0.5 could mean either.
[[nodiscard]] double parse_percent(std::string_view text, std::string_view what);
/// Reads "2%" or "0.02", and refuses a negative share.
[[nodiscard]] double parse_share(std::string_view text, std::string_view what);
/// Reads a size such as "64MB" or "1GiB". A bare number is bytes.
[[nodiscard]] std::size_t parse_size(std::string_view text, std::string_view what);
[[nodiscard]] std::int64_t parse_count(std::string_view text, std::string_view what,
                                       std::int64_t least = 1);

/// Writes three significant digits in the unit that suits: "2.81 ms".
[[nodiscard]] std::string format_duration(Seconds time);
[[nodiscard]] std::string format_bytes(double bytes);
/// Writes every digit, with thousands separators.
[[nodiscard]] std::string format_count(std::int64_t count);
/// Writes thousands separators from 1,000 up, and three significant digits below.
[[nodiscard]] std::string format_quantity(double value);

}  // namespace infermeter
