#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace infermeter {

using Seconds = std::chrono::duration<double>;

/// The whole of `text` as a finite number, or nothing.
[[nodiscard]] std::optional<double> to_number(std::string_view text);
[[nodiscard]] std::optional<std::int64_t> to_integer(std::string_view text);

// In the parsers, `what` names the flag or key in the error message.

/// "250ms", "1.5s", "10m"; a bare number is seconds. Must be positive.
[[nodiscard]] Seconds parse_duration(std::string_view text, std::string_view what);
/// "2%" as 0.02. The sign is required, since a bare 0.5 could mean either.
[[nodiscard]] double parse_percent(std::string_view text, std::string_view what);
/// "2%" or "0.02", and not negative.
[[nodiscard]] double parse_share(std::string_view text, std::string_view what);
/// "64MB", "1GiB"; a bare number is bytes.
[[nodiscard]] std::size_t parse_size(std::string_view text, std::string_view what);
[[nodiscard]] std::int64_t parse_count(std::string_view text, std::string_view what,
                                       std::int64_t least = 1);

/// Three significant digits in the unit that suits: "2.81 ms".
[[nodiscard]] std::string format_duration(Seconds time);
[[nodiscard]] std::string format_bytes(double bytes);
/// Every digit, with thousands separators.
[[nodiscard]] std::string format_count(std::int64_t count);
/// Thousands separators from 1,000 up; three significant digits below.
[[nodiscard]] std::string format_quantity(double value);

}  // namespace infermeter
