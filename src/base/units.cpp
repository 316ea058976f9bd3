#include "base/units.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

template <class T>
std::optional<T> parse_whole(std::string_view text) {
  T value{};
  const char* const first = std::to_address(text.begin());
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(first, last, value);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

std::string three_digits(double value) {
  const double size = std::abs(value);
  if (size >= 99.95 || size == 0) return fmt::format("{:.0f}", value);
  if (size >= 9.995) return fmt::format("{:.1f}", value);
  return size >= 0.9995 ? fmt::format("{:.2f}", value) : fmt::format("{:.3g}", value);
}

}  // namespace

std::optional<double> to_number(std::string_view text) {
  const auto value = parse_whole<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  return parse_whole<std::int64_t>(text);
}

Seconds parse_duration(std::string_view text, std::string_view what) {
  static const std::vector<std::pair<std::string_view, double>> units{
      {"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1},
      {"min", 60},  {"m", 60},    {"h", 3600},  {"", 1}};
  const std::string_view typed = trim(text);
  for (const auto& [suffix, scale] : units) {
    if (!typed.ends_with(suffix)) continue;
    const auto number = to_number(trim(typed.substr(0, typed.size() - suffix.size())));
    if (!number || *number <= 0) break;
    const Seconds time{*number * scale};
    if (time > limits::duration) reject_value(what, text, "is longer than a year");
    return std::max<Seconds>(time, limits::least_duration);
  }
  reject_value(what, text, "is not a positive duration such as 500ms, 10s or 5m");
}

double parse_percent(std::string_view text, std::string_view what) {
  const std::string_view typed = trim(text);
  if (typed.ends_with('%')) {
    const auto number = to_number(trim(typed.substr(0, typed.size() - 1)));
    if (number && *number >= 0) return *number / 100;
  }
  reject_value(what, text, "is not a percentage such as 0.5% or 2%");
}

double parse_share(std::string_view text, std::string_view what) {
  if (text.ends_with('%')) return parse_percent(text, what);
  const double share = to_number(text).value_or(-1);
  if (share < 0) reject_value(what, text, "is not a share such as 1% or 0.01");
  return share;
}

std::size_t parse_size(std::string_view text, std::string_view what) {
  static const std::vector<std::pair<std::string_view, double>> units{
      {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"kb", 1e3},
      {"mb", 1e6},     {"gb", 1e9},     {"b", 1},        {"", 1}};
  const std::string typed = lower(trim(text));
  const auto [suffix, scale] =
      *std::ranges::find_if(units, [&](auto& unit) { return typed.ends_with(unit.first); });
  const double bytes =
      to_number(trim(std::string_view(typed).substr(0, typed.size() - suffix.size()))).value_or(0) *
      scale;
  if (bytes < 1 || bytes > limits::typed_bytes)
    reject_value(what, text, "is not a size such as 500KB or 64MiB");
  return static_cast<std::size_t>(bytes);
}

std::int64_t parse_count(std::string_view text, std::string_view what, std::int64_t least) {
  const auto value = to_integer(trim(text));
  if (!value || *value < least)
    reject_value(what, text, fmt::format("is not a whole number of at least {}", least));
  return *value;
}

std::string format_duration(Seconds time) {
  const double seconds = time.count();
  if (seconds >= 120) return three_digits(seconds / 60) + " min";
  if (seconds >= 0.9995) return three_digits(seconds) + " s";
  if (seconds >= 0.9995e-3) return three_digits(seconds * 1e3) + " ms";
  if (seconds >= 0.9995e-6) return three_digits(seconds * 1e6) + " µs";
  return three_digits(seconds * 1e9) + " ns";
}

std::string format_bytes(double bytes) {
  if (bytes < 1000) return fmt::format("{:.0f} B", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB"}) {
    bytes /= 1024;
    if (bytes < 999.5) return fmt::format("{} {}", three_digits(bytes), unit);
  }
  return fmt::format("{:.3g} PiB", bytes / 1024);
}

std::string format_count(std::int64_t count) {
  return count < 1000 ? std::to_string(count) : format_quantity(static_cast<double>(count));
}

std::string format_quantity(double value) {
  std::string text = three_digits(value);
  if (value < 999.5) return text;
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

}  // namespace infermeter
