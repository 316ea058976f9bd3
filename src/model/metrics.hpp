#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace infermeter {

/// What a metric's figures count. Times, sizes and shares have their own ways of being typed and
/// shown. Any other unit is a symbol, such as "J", that follows the number.
struct Unit {
  enum class Kind : std::uint8_t { time, size, share, number };

  Kind kind = Kind::number;
  std::string_view symbol;
};

namespace units {
inline constexpr Unit seconds{Unit::Kind::time, "s"};
inline constexpr Unit bytes{Unit::Kind::size, "B"};
inline constexpr Unit share{Unit::Kind::share, ""};
inline constexpr Unit number{Unit::Kind::number, ""};
}  // namespace units

enum class Better : bool { lower, higher };

struct MetricInfo {
  std::string_view name;  ///< Results and `--assert` call it this.
  Unit unit;
  Better better;
  std::string_view label;  ///< This heads its column in tables.
  bool judged = false;     ///< Contenders get a verdict on it.
};

/// Every metric, in the order in which they are shown.
inline constexpr std::array metric_table{
    MetricInfo{"latency", units::seconds, Better::lower, "latency", true},
    MetricInfo{"host", units::seconds, Better::lower, "host"},
    MetricInfo{"device", units::seconds, Better::lower, "device"},
    MetricInfo{"copy_in", units::seconds, Better::lower, "copy in"},
    MetricInfo{"compute", units::seconds, Better::lower, "compute"},
    MetricInfo{"copy_out", units::seconds, Better::lower, "copy out"},
    MetricInfo{"kernel", units::seconds, Better::lower, "kernel", true},
    MetricInfo{"kernel_net", units::seconds, Better::lower, "net"},
    MetricInfo{"ttft", units::seconds, Better::lower, "ttft", true},
    MetricInfo{"tpot", units::seconds, Better::lower, "tpot", true},
    MetricInfo{"chunk_gap", units::seconds, Better::lower, "chunk_gap"},
    MetricInfo{"server", units::seconds, Better::lower, "server"},
};

/// A metric that this release does not know is taken for a time, as result format 1 promises. Its
/// row then refers to `name`.
[[nodiscard]] MetricInfo metric_info(std::string_view name);

/// A figure with three significant digits and its unit, such as "2.81 ms".
[[nodiscard]] std::string format_figure(const Unit& unit, double value);

}  // namespace infermeter
