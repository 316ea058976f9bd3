#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/spelling.hpp"
#include "base/units.hpp"

// These values say how a server's load stands to the limits of `--slo`.
namespace infermeter {

struct Objectives {
  std::map<std::string, Seconds> limits;  ///< The key is a metric's name.
  double attainment = 0.95;               ///< This share of the requests must meet all the limits.
};

/// This is one block of a search for capacity.
struct RateTrial {
  std::optional<double> rate;  ///< Without one, the requests went one at a time.
  std::int64_t requests = 0;   ///< These came after the block's ramp.
  std::int64_t misses = 0;
  bool grew = false;         ///< The queue grew.
  bool client_busy = false;  ///< The client could not keep up.
  std::optional<double> throughput;
  std::optional<Seconds> latency;  ///< This is the median.
  /// These are of the metrics that have limits, at the percentile of the attainment.
  std::map<std::string, Seconds> percentiles;
};

/// Says what keeps a capacity from being higher.
enum class Ceiling : std::uint8_t {
  server,
  none_meets,  ///< The limits are missed without any load.
  client,      ///< With this and the next, the rate is only a lower bound.
  time,
};
constexpr auto spellings(Ceiling /*tag*/) {
  return std::array{"server", "no-rate", "client", "time"};
}

struct Capacity {
  std::optional<double> rate;
  std::optional<std::array<double, 2>> ci95;
  OpenEnum<Ceiling> limited_by = Ceiling::server;
  std::vector<RateTrial> trials;

  [[nodiscard]] bool is_lower_bound() const { return rate && !ci95; }
};

/// A server's own Prometheus metrics say this about the blocks around which they were read.
struct ServerMetrics {
  std::int64_t requests = 0;
  std::optional<double> mean_queue;
  std::optional<double> waiting;  ///< At most so many requests waited after a block.
  std::optional<double> busy_slots;
  std::optional<double>
      cache_use;  ///< At most this share of the KV cache was in use after a block.
  std::optional<double> cache_hits;  ///< The prefix cache had this share of the tokens.
  std::optional<double> preemptions;
};

}  // namespace infermeter
