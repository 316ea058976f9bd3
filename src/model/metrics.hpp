#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/method.hpp"

namespace infermeter {

/// A unit says what a metric's figures count. Times, sizes, shares and energies have their own ways
/// of being typed and shown. Any other unit is a symbol, such as "req/s", that follows the number.
struct Unit {
  enum class Kind : std::uint8_t { time, size, share, energy, number };

  Kind kind = Kind::number;
  std::string_view symbol;
};

namespace units {
inline constexpr Unit seconds{Unit::Kind::time, "s"};
inline constexpr Unit bytes{Unit::Kind::size, "B"};
inline constexpr Unit share{Unit::Kind::share, ""};
inline constexpr Unit requests_a_second{Unit::Kind::number, "req/s"};
inline constexpr Unit joules{Unit::Kind::energy, "J"};
inline constexpr Unit number{Unit::Kind::number, ""};
}  // namespace units

/// An energy is typed and shown in one of these, each of which is so many joules.
inline constexpr std::array<std::pair<std::string_view, double>, 4> energy_scales{
    {{"kJ", 1e3}, {"J", 1}, {"mJ", 1e-3}, {"µJ", 1e-6}}};

enum class Better : bool { lower, higher };

/// A metric that is a part of a call's time has a bar in the page's chart of those parts.
struct TimePart {
  int place = 0;  ///< Bars are sorted by this number. Zero means that there is no bar.
  std::string_view label = {};
};

struct MetricInfo {
  std::string_view name;  ///< Results and `--assert` call it this.
  Unit unit;
  Better better;
  std::string_view label;  ///< This heads its column in tables.
  bool judged = false;     ///< Contenders get a verdict on it.
  TimePart part = {};
  std::string_view title = {};  ///< This heads its distribution on the page, in place of `label`.
  std::string_view curve = {};  ///< If set, the page plots it against a server's throughput.

  [[nodiscard]] constexpr bool is_latency() const { return name == "latency"; }
  [[nodiscard]] constexpr bool is_time() const { return unit.kind == Unit::Kind::time; }
  [[nodiscard]] constexpr bool is_energy() const { return unit.kind == Unit::Kind::energy; }
  /// A rate belongs to a stretch of time, and not to one call.
  [[nodiscard]] constexpr bool is_rate() const { return unit.symbol.ends_with("/s"); }
  /// Returns what sums the metric up where `chosen` does so for times. A rate has only its mean,
  /// and an energy, which is the average of a turn, has no tail.
  [[nodiscard]] constexpr Statistic statistic(Statistic chosen) const {
    return is_rate() || (is_energy() && percentile_of(chosen)) ? Statistic::mean : chosen;
  }
  /// A main metric stands in summaries and has a chart of its own. The others only explain latency.
  [[nodiscard]] constexpr bool is_main() const {
    return is_latency() || (!is_rate() && (!is_time() || (judged && part.place == 0)));
  }
};

/// This lists every metric, in the order in which they are shown.
inline constexpr std::array metric_table{
    MetricInfo{"latency", units::seconds, Better::lower, "latency", true, TimePart{1, "whole call"},
               "Latency distribution", "latency"},
    MetricInfo{"host", units::seconds, Better::lower, "host", false, {5, "host: enqueueing"}},
    MetricInfo{"device", units::seconds, Better::lower, "device", false,
               TimePart{6, "device: between events"}},
    MetricInfo{"copy_in", units::seconds, Better::lower, "copy in", false, {2, "copy in"}},
    MetricInfo{"compute", units::seconds, Better::lower, "compute", false, {3, "compute"}},
    MetricInfo{"copy_out", units::seconds, Better::lower, "copy out", false, {4, "copy out"}},
    MetricInfo{"kernel", units::seconds, Better::lower, "kernel", true, {7, "kernels and copies"}},
    MetricInfo{"kernel_net", units::seconds, Better::lower, "net", false,
               TimePart{8, "less their fixed cost"}},
    MetricInfo{"ttft", units::seconds, Better::lower, "ttft", true, TimePart{},
               "Time to first token", "time to first token"},
    MetricInfo{"tpot", units::seconds, Better::lower, "tpot", true, TimePart{},
               "Time for each later token"},
    MetricInfo{"chunk_gap", units::seconds, Better::lower, "chunk_gap"},
    MetricInfo{"server", units::seconds, Better::lower, "server", false,
               TimePart{9, "as the server reports"}},
    MetricInfo{"energy", units::joules, Better::lower, "energy", true},
    MetricInfo{"energy_net", units::joules, Better::lower, "above idle", true},
    MetricInfo{"token_energy", units::joules, Better::lower, "energy a token", true},
    MetricInfo{"throughput", units::requests_a_second, Better::higher, "throughput", true},
    MetricInfo{"goodput", units::requests_a_second, Better::higher, "goodput", true},
    MetricInfo{"capacity", units::requests_a_second, Better::higher, "capacity"},
};
static_assert(metric_table.front().is_latency());

/// A metric that this release does not know is taken for a time, as result format 1 promises. Its
/// row then refers to `name`.
[[nodiscard]] MetricInfo metric_info(std::string_view name);

/// Writes a figure with three significant digits and its unit, such as "2.81 ms".
[[nodiscard]] std::string format_figure(const Unit& unit, double value);

struct ContenderResult;
/// Returns the share of a call during which the GPU runs its kernels, if they were traced.
[[nodiscard]] std::optional<double> gpu_busy_share(const ContenderResult& row);

}  // namespace infermeter
