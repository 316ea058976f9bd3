#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/result.hpp"

namespace infermeter::load {

/// The figures of a server's `/metrics` that explain latencies, by our names for them.
using MetricsReading = std::map<std::string, double, std::less<>>;

/// Reads Prometheus's text format. A name with several sets of labels gives their sum, or for a
/// share their largest.
[[nodiscard]] MetricsReading parse_server_metrics(std::string_view text);

/// Sums up how a server's metrics moved while one contender's blocks ran.
class ServerMetricsLog {
 public:
  void add(const MetricsReading& before, const MetricsReading& after, std::int64_t requests,
           Seconds time);
  [[nodiscard]] std::optional<ServerMetrics> summarize() const;

 private:
  MetricsReading growth_;
  MetricsReading highest_;
  std::int64_t requests_ = 0;
  Seconds time_{};
};

}  // namespace infermeter::load
