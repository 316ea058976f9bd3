#include "ops/efficiency.hpp"

#include <algorithm>
#include <map>

namespace infermeter::ops {
namespace {

Point point_of(const CaseResult& result) {
  return {&op_named(std::get<std::string>(result.params.at("op"))),
          std::get<std::int64_t>(result.params.at("dim"))};
}

std::string allocation_of(const OpInfo& op, const ContenderResult& row) {
  const bool native = row.backend == "native";
  if (op.op == Op::alloc_pinned) return native ? "fresh" : "pool";
  if (native || op.op == Op::rand_pinned || op.op == Op::d2h || op.op == Op::copy) return "none";
  return row.device == "cpu" ? "fresh" : "pool";
}

Efficiency rates_of(const CaseResult& result, const ContenderResult& row,
                    std::int64_t cache_bytes) {
  const Point point = point_of(result);
  const auto dim = static_cast<double>(point.dim);
  Efficiency efficiency;
  efficiency.bytes =
      point.op->passes * dim * dim * bits_of(parse_dtype(row.precision.value_or("fp32"))) / 8;
  efficiency.allocation = allocation_of(*point.op, row);
  efficiency.in_cache = point.op->resource == Resource::memory &&
                        setting(row.settings, "cache") != "cold" &&
                        fits_cache(efficiency.bytes, cache_bytes);
  if (point.op->op == Op::matmul) efficiency.flops = 2 * dim * dim * dim;

  const bool on_host = row.device == "cpu" || point.op->resource == Resource::host;
  const Metric* time = row.metric(on_host ? "latency" : "kernel");
  // Taking a block from a pool touches none of its bytes.
  if (time == nullptr || (point.op->op == Op::alloc_pinned && efficiency.allocation == "pool"))
    return efficiency;
  const Seconds typical{result.statistic == Statistic::mean ? time->mean : time->median};
  efficiency.bytes_per_second = efficiency.bytes / typical.count();
  if (efficiency.flops) efficiency.flops_per_second = *efficiency.flops / typical.count();
  return efficiency;
}

std::optional<double> rate_of(const Efficiency& efficiency) {
  return efficiency.flops ? efficiency.flops_per_second : efficiency.bytes_per_second;
}

/// Rows with the same key share a ceiling. Each direction of the link has its own, and so has each
/// type of product.
std::string ceiling_key(const OpInfo& op, const ContenderResult& row) {
  if (op.resource == Resource::memory) return "memory";
  return op.name + (op.op == Op::matmul ? row.precision.value_or("") : "");
}

std::optional<std::string> bound_of(const OpInfo& op, const ContenderResult& row,
                                    const Efficiency& efficiency) {
  if (op.resource == Resource::host) return "host";
  const double latency = row.metrics.at("latency").median;
  const Metric* kernel = row.metric("kernel");
  if (row.device != "cpu" && kernel == nullptr) return std::nullopt;
  if (kernel != nullptr ? kernel->median < latency / 2 : latency < 1e-6) return "launch";
  if (op.resource == Resource::link) return "link";
  if (op.resource == Resource::compute) return "compute";
  // Half the rate of plain memory leaves memory mostly idle, wherever the data lies.
  const auto rate = rate_of(efficiency);
  const bool one_pass = row.backend == "native" || op.op != Op::normalize;
  if (op.op != Op::copy && one_pass && rate && efficiency.ceiling &&
      *rate < *efficiency.ceiling / 2) {
    return kernel != nullptr && kernel->median < 5e-6 ? "launch" : "compute";
  }
  return "memory";
}

}  // namespace

Point ceiling_point(const OpInfo& op, bool on_gpu, std::int64_t cache_bytes) {
  if (op.resource == Resource::link) return {&op, 4096};
  if (op.resource == Resource::compute) return {&op, on_gpu ? 4096 : 1024};
  // The size is that of two matrices of two-byte elements, which is the least for any type.
  std::int64_t dim = 2048;
  while (dim < 16384 && 4 * dim * dim < 4 * cache_bytes) dim *= 2;
  return {&info(Op::copy), dim};
}

void add_efficiency(std::span<CaseResult> cases, std::int64_t cache_bytes) {
  std::map<std::string, double> ceilings;
  for (CaseResult& result : cases) {
    const Point point = point_of(result);
    for (ContenderResult& row : result.contenders) {
      if (row.metrics.empty()) continue;
      const Efficiency& efficiency = row.efficiency.emplace(rates_of(result, row, cache_bytes));
      const bool sets_ceiling =
          point.op->resource == Resource::memory
              ? point.op->op == Op::copy &&
                    efficiency.bytes >= 4 * static_cast<double>(cache_bytes) && point.dim >= 2048
              : point.op->resource != Resource::host;
      if (const auto rate = rate_of(efficiency); rate && sets_ceiling) {
        double& ceiling = ceilings[ceiling_key(*point.op, row)];
        ceiling = std::max(ceiling, *rate);
      }
    }
  }
  for (CaseResult& result : cases) {
    const OpInfo& op = *point_of(result).op;
    for (ContenderResult& row : result.contenders) {
      if (!row.efficiency) continue;
      Efficiency& efficiency = *row.efficiency;
      if (const auto found = ceilings.find(ceiling_key(op, row)); found != ceilings.end()) {
        efficiency.ceiling = found->second;
        if (const auto rate = rate_of(efficiency); rate && !efficiency.in_cache)
          efficiency.share = *rate / found->second;
      }
      efficiency.bound = bound_of(op, row, efficiency);
    }
  }
}

}  // namespace infermeter::ops
