#include "load/server_metrics.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace infermeter::load {
namespace {

constexpr auto our_metric_names = std::to_array<std::pair<std::string_view, const char*>>({
    {"vllm:num_requests_waiting", "waiting"},
    {"sglang:num_queue_reqs", "waiting"},
    {"llamacpp:requests_deferred", "waiting"},
    {"vllm:request_queue_time_seconds_sum", "queue_time"},
    {"sglang:queue_time_seconds_sum", "queue_time"},
    {"vllm:kv_cache_usage_perc", "cache_use"},
    {"vllm:gpu_cache_usage_perc", "cache_use"},
    {"sglang:token_usage", "cache_use"},
    {"llamacpp:kv_cache_usage_ratio", "cache_use"},
    {"vllm:prefix_cache_hits", "cache_hits"},
    {"vllm:prefix_cache_queries", "cache_queries"},
    {"sglang:cached_tokens", "cache_hits"},
    {"sglang:prompt_tokens", "cache_queries"},
    {"vllm:num_preemptions", "preemptions"},
    {"sglang:num_retracted_requests", "preemptions"},
    {"llamacpp:n_decode", "steps"},
    {"llamacpp:n_busy_slots_per_decode", "busy_slots"},
});

std::optional<double> figure_in(const MetricsReading& reading, std::string_view name) {
  const auto found = reading.find(name);
  return found == reading.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> ratio_of(std::optional<double> part, std::optional<double> whole) {
  return part && whole > 0 ? std::optional(*part / *whole) : std::nullopt;
}

}  // namespace

MetricsReading parse_server_metrics(std::string_view text) {
  MetricsReading reading;
  for (const std::string& line : split(text, '\n')) {
    const std::size_t name_end = std::min(line.find_first_of("{ \t"), line.size());
    std::string_view name = std::string_view(line).substr(0, name_end);
    if (name.ends_with("_total")) name.remove_suffix(std::string_view("_total").size());
    const auto* known =
        std::ranges::find_if(our_metric_names, [&](const auto& row) { return row.first == name; });
    if (known == our_metric_names.end()) continue;
    // A label's value may hold spaces and braces, and a time may follow the figure.
    const std::string_view rest =
        trim(std::string_view(line).substr(contains(line, "}") ? line.rfind('}') + 1 : name_end));
    const auto value = to_number(rest.substr(0, rest.find_first_of(" \t")));
    if (!value || value < 0 || value > 1e18) continue;
    double& figure = reading[known->second];
    figure =
        known->second == std::string_view("cache_use") ? std::max(figure, *value) : figure + *value;
  }
  // llama.cpp gives the average since it started, from which that of a block follows.
  if (reading.contains("busy_slots"))
    reading["busy_slots"] *= figure_in(reading, "steps").value_or(0);
  return reading;
}

void ServerMetricsLog::add(const MetricsReading& before, const MetricsReading& after,
                           std::int64_t requests, Seconds time) {
  if (after.empty()) return;
  requests_ += requests;
  time_ += time;
  for (const auto& [name, value] : after) {
    highest_[name] = std::max(highest_[name], value);
    // Some counters appear only with their first event.
    growth_[name] += std::max(0.0, value - figure_in(before, name).value_or(0));
  }
}

std::optional<ServerMetrics> ServerMetricsLog::summarize() const {
  if (highest_.empty()) return std::nullopt;
  // By Little's law, the time that all requests waited, over the time that passed, is the mean
  // queue.
  return ServerMetrics{
      requests_,
      ratio_of(figure_in(growth_, "queue_time"), time_.count()),
      figure_in(highest_, "waiting"),
      ratio_of(figure_in(growth_, "busy_slots"), figure_in(growth_, "steps")),
      figure_in(highest_, "cache_use"),
      ratio_of(figure_in(growth_, "cache_hits"), figure_in(growth_, "cache_queries")),
      figure_in(growth_, "preemptions")};
}

}  // namespace infermeter::load
