#include "ops/ranks.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "ops/catalog.hpp"
#include "stats/distribution.hpp"
#include "stats/interval.hpp"

namespace infermeter::ops {
namespace {

std::optional<double> lag_of(std::span<const std::optional<Estimate>> levels, std::size_t which,
                             double margin, double least) {
  std::vector<double> others;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (const auto& level = levels[i]; level && i != which) others.push_back(level->value);
  }
  const auto& own = levels[which];
  if (!own || !own->half_width || others.empty()) return std::nullopt;
  const double typical = median_of(others);
  for (double& level : others) level = std::abs(level - typical);
  // This is three standard deviations, taken from the median absolute deviation, which other
  // stragglers do not inflate.
  const double scatter = others.size() < 3 ? 0 : 3 * 1.4826 * median_of(others);
  const double lag = own->value - typical;
  const bool slow =
      lag - *own->half_width > std::log1p(margin) && lag > std::max(scatter, std::log1p(least));
  return slow ? std::optional(std::exp(lag)) : std::nullopt;
}

/// Returns, for each of several like devices, its time over the median of the others', if it is
/// surely more than `margin` above that and clear of their scatter. Null metrics are passed over.
std::vector<std::optional<double>> find_stragglers(std::span<const Metric* const> metrics,
                                                   double margin) {
  std::vector<std::optional<double>> lags(metrics.size());
  for (const Statistic statistic : {Statistic::median, Statistic::mean}) {
    std::vector<std::optional<Estimate>> levels;
    for (const Metric* metric : metrics) {
      const bool measured = metric != nullptr && !metric->rounds.empty();
      levels.push_back(measured ? std::optional(estimate_level(metric->rounds, statistic))
                                : std::nullopt);
    }
    for (std::size_t i = 0; i < lags.size(); ++i) {
      // Means catch a device that stalls between quick calls. Stalls also make their interval wide,
      // so it need only be above the others, but the lag itself must be large.
      if (!lags[i])
        lags[i] = statistic == Statistic::median ? lag_of(levels, i, margin, margin)
                                                 : lag_of(levels, i, 0, 3 * margin);
    }
  }
  return lags;
}

/// Healthy GPUs of one model differ by a few percent under their power limits. CPUs share caches
/// and cores with their neighbours.
constexpr double gpu_margin = 0.1;
constexpr double cpu_margin = 0.25;

std::string detail(const ContenderResult& row, const std::string& name) {
  return row.details ? param(*row.details, name) : "";
}

void add_rank(const RankResult& rank, std::int64_t number, bool several_hosts, Result& whole) {
  const Environment& environment = rank.result.environment;
  const auto located = [&](const std::string& device) {
    return several_hosts && device != "cpu" ? rank.host + " " + device : device;
  };
  for (GpuInfo gpu : environment.gpus) {
    gpu.device = located(gpu.device);
    if (std::ranges::count(whole.environment.gpus, gpu.device, &GpuInfo::device) == 0)
      whole.environment.gpus.push_back(gpu);
  }
  for (CaseResult part : rank.result.cases) {
    if (part.contenders.empty()) continue;
    auto merged = std::ranges::find(whole.cases, part.name, &CaseResult::name);
    if (merged == whole.cases.end())
      merged = whole.cases.insert(merged,
                                  {part.name, part.params, part.kind, part.timing, part.statistic});
    merged->measuring_time = std::max(merged->measuring_time, part.measuring_time);
    const std::string label = fmt::format("rank {}", number);
    const auto renamed = [&](const std::string& name) {
      return part.contenders.size() > 1 ? label + " " + name : label;
    };
    for (ContenderResult row : part.contenders) {
      const auto gpu = std::ranges::find(environment.gpus, row.device, &GpuInfo::device);
      Params details = row.details.value_or(Params{});
      details.insert(
          {{"rank", number},
           {"host", rank.host},
           {"hardware", gpu != environment.gpus.end() ? gpu->name : environment.cpu.model}});
      row.details = std::move(details);
      row.name = renamed(row.name);
      row.device = located(row.device);
      merged->contenders.push_back(std::move(row));
    }
    for (Comparison& comparison : part.comparisons) {
      comparison.baseline = renamed(comparison.baseline);
      comparison.contender = renamed(comparison.contender);
      merged->comparisons.push_back(std::move(comparison));
    }
    for (const Warning& warning : part.warnings)
      merged->warnings.push_back({warning.code, label + ": " + warning.message});
    for (Telemetry& gpu : part.telemetry) {
      gpu.device = located(gpu.device);
      merged->telemetry.push_back(std::move(gpu));
    }
  }
}

Resource resource_of(const CaseResult& result) {
  const auto op = result.params.find("op");
  return result.kind == CaseKind::ops && op != result.params.end()
             ? op_named(std::get<std::string>(op->second)).resource
             : Resource::compute;
}

/// These are one rank's cases of one resource.
struct Standing {
  std::string who;
  std::size_t cases = 0;
  std::size_t peers = 0;
  std::vector<double> lags;
  std::vector<CaseResult*> slow_in;
};
using Standings = std::map<std::pair<std::string, Resource>, Standing>;

void rank_case(CaseResult& result, Standings& standings) {
  const Resource resource = resource_of(result);
  std::map<std::pair<std::string, Settings>, std::vector<const ContenderResult*>> likes;
  for (const ContenderResult& row : result.contenders) {
    if (row.status == Status::ok) likes[{detail(row, "hardware"), row.settings}].push_back(&row);
  }
  for (const auto& [like, rows] : likes) {
    if (rows.size() < 2 || resource == Resource::host) continue;
    // The latency of a small kernel is the host's. Transfers are timed while all ranks use their
    // links.
    const bool by_kernel = resource != Resource::link && std::ranges::all_of(rows, [](auto* row) {
                             return row->metric("kernel") != nullptr;
                           });
    std::vector<const Metric*> metrics;
    for (const ContenderResult* row : rows)
      metrics.push_back(row->metric(by_kernel ? "kernel" : "latency"));
    const auto lags = find_stragglers(metrics, rows[0]->device == "cpu" ? cpu_margin : gpu_margin);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      Standing& standing = standings[{rows[i]->name, resource}];
      const std::string host = detail(*rows[i], "host");
      standing.who = fmt::format(
          "{} ({})", rows[i]->name,
          rows[i]->device.starts_with(host + " ") ? rows[i]->device : host + " " + rows[i]->device);
      standing.peers = rows.size() - 1;
      ++standing.cases;
      if (const auto lag = lags[i]) {
        standing.lags.push_back(*lag);
        standing.slow_in.push_back(&result);
      }
    }
  }
}

/// One slow case is chance among so many; a fault shows in most of those that lean on the same
/// part.
void name_stragglers(std::vector<CaseResult>& cases) {
  Standings standings;
  for (CaseResult& result : cases) rank_case(result, standings);
  for (const auto& [key, standing] : standings) {
    if (2 * standing.lags.size() <= standing.cases) continue;
    const Resource resource = key.second;
    const std::array work{"host work", "memory-bound work", "arithmetic", "transfers"};
    for (CaseResult* result : standing.slow_in) {
      warn(*result, resource == Resource::link ? WarningCode::slow_link : WarningCode::slow_device,
           "{} is slow at {}: it takes {:.2f}x as long as its {} {}, in {} of {} cases. Check "
           "{}.",
           standing.who, work.at(static_cast<std::size_t>(resource)), median_of(standing.lags),
           standing.peers, standing.peers == 1 ? "peer" : "peers", standing.lags.size(),
           standing.cases,
           resource == Resource::link ? "its PCIe width and speed, and its NUMA node"
                                      : "its clocks and cooling, and what else runs there");
    }
  }
}

}  // namespace

Result merge_ranks(std::span<const RankResult> ranks) {
  Result whole = ranks[0].result;
  whole.cases.clear();
  whole.environment.gpus.clear();
  const bool several_hosts =
      std::ranges::any_of(ranks, [&](auto& rank) { return rank.host != ranks[0].host; });
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    add_rank(ranks[i], static_cast<std::int64_t>(i), several_hosts, whole);
    whole.complete = whole.complete && ranks[i].result.complete;
  }
  name_stragglers(whole.cases);
  return whole;
}

}  // namespace infermeter::ops
