#include "report/html/plot_data.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "report/phrases.hpp"
#include "report/render/terminal_text.hpp"
#include "stats/distribution.hpp"

namespace infermeter {
namespace {

struct PlotPoint {
  double x;
  double y;
};

/// Each point is "x y" or "x y least most", with commas between points. That costs a tenth of
/// JSON's lists to write and to hold, and is read only when the chart is drawn.
Json thinned_line(const std::vector<PlotPoint>& points, std::size_t most) {
  if (points.empty()) return nullptr;
  const std::size_t merged = (points.size() + most - 1) / most;
  std::string text;
  std::vector<double> values;
  for (std::size_t first = 0; first < points.size(); first += merged) {
    const std::size_t end = std::min(points.size(), first + merged);
    values.clear();
    for (std::size_t i = first; i < end; ++i) values.push_back(points[i].y);
    std::ranges::sort(values);
    fmt::format_to(std::back_inserter(text), "{}{:g} {:.4g}", first == 0 ? "" : ",",
                   (points[first].x + points[end - 1].x) / 2, quantile(values, 0.5));
    if (merged > 1)
      fmt::format_to(std::back_inserter(text), " {:.4g} {:.4g}", values.front(), values.back());
  }
  return {{"merged", merged}, {"points", text}};
}

}  // namespace

Json distribution_data(const Metric& metric, const Unit& unit) {
  if ((metric.samples.empty() && !metric.histogram) || metric.median <= 0) return nullptr;
  // A few stragglers would squeeze all the rest into one bin; the chart gives the maximum apart.
  const double low = std::max(metric.min, metric.median / 50);
  const double reach = metric.count >= 100 ? std::min(metric.max, metric.p99 * 1.05) : metric.max;
  const double high = std::max(reach, low * 1.0001);
  const double span = std::log(high / low);
  const double wanted = 2 * std::sqrt(static_cast<double>(metric.count));
  // Bins near the width of the saved ones would show a comb that is not in the data.
  const double finest = metric.histogram ? span / std::log(metric.histogram->ratio) / 4 : wanted;
  const double bins = std::floor(std::clamp(std::min(wanted, finest), 1.0, 48.0));
  std::vector<double> counts(static_cast<std::size_t>(bins));
  double seen = 0;
  const auto add = [&](double value, double count) {
    seen += count;
    const double place = std::log(value / low) / span * bins;
    if (value >= low && value <= high && std::isfinite(place))
      counts[static_cast<std::size_t>(std::clamp(place, 0.0, bins - 1))] += count;
  };
  if (const auto& histogram = metric.histogram) {
    for (std::size_t i = 0; i < histogram->bins.size(); ++i) {
      const double centre =
          std::pow(histogram->ratio, static_cast<double>(histogram->bins[i]) + 0.5);
      add(std::clamp(centre, metric.min, metric.max), static_cast<double>(histogram->counts.at(i)));
    }
  } else {
    for (const double sample : metric.samples) add(sample, 1);
  }
  std::string text;
  for (const double count : counts) text += fmt::format("{}{}", text.empty() ? "" : " ", count);
  return {{"low", low},
          {"high", high},
          {"counts", text},
          {"median", metric.median},
          {"p95", metric.p95},
          {"text", fmt::format("median {}", format_figure(unit, metric.median))},
          {"max", format_figure(unit, metric.max)},
          {"samples", seen < static_cast<double>(metric.count)
                          ? fmt::format("first {} of {}", seen, metric.count)
                          : counted(static_cast<std::size_t>(metric.count), "sample")}};
}

Json rounds_data(std::span<const Round> rounds, Statistic statistic, std::size_t points) {
  if (rounds.size() < 2) return nullptr;
  std::vector<PlotPoint> line;
  line.reserve(rounds.size());
  for (const Round& round : rounds) {
    line.push_back({static_cast<double>(round.index),
                    (statistic == Statistic::mean ? round.mean : round.median)});
  }
  Json data = thinned_line(line, points);
  Json& restarts = data["restarts"] = Json::array();
  for (std::size_t i = 1; i < rounds.size() && restarts.size() < points; ++i) {
    if (rounds[i].repeat != rounds[i - 1].repeat) restarts.push_back(rounds[i].index);
  }
  return data;
}

Json soak_data(const Soak& soak) {
  const auto line = [&](auto field) {
    std::vector<PlotPoint> points;
    for (const SoakPoint& point : soak.timeline) {
      if (const std::optional<double> value = point.*field)
        points.push_back({point.time.count(), *value});
    }
    return thinned_line(points, 300);
  };
  std::set<std::string> reasons;
  std::size_t throttled = 0;
  for (const SoakPoint& point : soak.timeline) {
    if (!point.throttle_reasons || point.throttle_reasons->empty()) continue;
    ++throttled;
    reasons.insert(point.throttle_reasons->begin(), point.throttle_reasons->end());
  }
  return {{"throughput", line(&SoakPoint::throughput)},
          {"clock", line(&SoakPoint::sm_clock_mhz)},
          {"temperature", line(&SoakPoint::temperature_celsius)},
          {"power", line(&SoakPoint::power_watts)},
          {"throttled",
           throttled == 0
               ? ""
               : printable(fmt::format("Throttled at {} of {}: {}.", throttled,
                                       counted(soak.timeline.size(), "reading"),
                                       join(std::vector(reasons.begin(), reasons.end()), ", ")))}};
}

Json efficiency_data(const Efficiency& efficiency) {
  Json data{{"bytes", efficiency.bytes},
            {"cached", efficiency.in_cache},
            {"host", efficiency.bound == "host"},
            {"text", describe_rate(efficiency)}};
  if (efficiency.flops) data["flops"] = *efficiency.flops;
  if (const auto rate =
          efficiency.flops ? efficiency.flops_per_second : efficiency.bytes_per_second)
    data["rate"] = *rate;
  if (efficiency.ceiling) data["ceiling"] = *efficiency.ceiling;
  return data;
}

}  // namespace infermeter
