#include "app/ops/ops_plan.hpp"

#include <algorithm>

#include "app/devices.hpp"
#include "base/limits.hpp"
#include "device/gpu.hpp"
#include "ops/soak.hpp"

namespace infermeter {

using ops::Point;

std::vector<ContenderPlan> expand_ops_contenders(ContenderFlags flags) {
  flags.targets = {std::string(ops::target)};
  std::vector<ContenderPlan> contenders =
      expand_contenders(flags, [](const std::string& /*target*/) {
        using Type = Key::Type;
        return std::vector<Key>{{"backend", Type::choice, {"native", "torch"}},
                                {"dtype", Type::choice, {"bf16", "fp16", "fp32"}},
                                {"cache", Type::choice, {"warm", "cold"}},
                                {"threads", Type::count, {}}};
      });
  // Where no key tells them apart, they go by their backend.
  for (ContenderPlan& contender : contenders) {
    if (!contender.name.starts_with(ops::target)) continue;
    contender.name.replace(0, ops::target.size(), setting(contender.settings, "backend", "native"));
  }
  return contenders;
}

std::vector<Point> list_points(const OpsPlan& plan, bool on_gpu) {
  std::vector<const ops::OpInfo*> chosen;
  for (const std::string& name : plan.ops) {
    const ops::OpInfo& op = *blaming({"--ops"}, [&] { return &ops::op_named(name); });
    if (op.uses_pinned && !on_gpu) reject("{} has no meaning without a GPU", op.name);
    chosen.push_back(&op);
  }
  for (const ops::OpInfo& op : ops::catalog()) {
    if (plan.ops.empty() && (on_gpu || !op.uses_pinned)) chosen.push_back(&op);
  }
  std::vector<std::int64_t> dims = plan.dims;
  for (std::int64_t dim = 512; plan.dims.empty() && dim <= (on_gpu ? 16384 : 2048); dim *= 2)
    dims.push_back(dim);
  if (dims.size() * chosen.size() > limits::cases) reject("more than {} cases", limits::cases);
  std::vector<Point> points;
  for (const std::int64_t dim : dims) {
    for (const ops::OpInfo* op : chosen) {
      if (std::ranges::count(points, Point{op, dim}) == 0) points.push_back({op, dim});
    }
  }
  return points;
}

std::string case_name(const Point& point) {
  return fmt::format("{} dim={}", point.op->name, point.dim);
}

std::int64_t soak_dim(const OpsPlan& plan, bool on_gpu) {
  if (plan.contenders.size() > 1 || setting(plan.contenders[0].settings, "backend") == "torch" ||
      plan.dims.size() > 1 || !plan.ops.empty()) {
    reject_at(
        {"--soak"},
        "--soak repeats one chain of our own kernels at one size, so it takes no --ops, no --vary "
        "and at most one size in --dims");
  }
  const std::int64_t usual = on_gpu ? 8192 : 1024;
  return plan.dims.empty() ? usual : plan.dims[0];
}

std::vector<std::string> ops_case_names(const OpsPlan& plan) {
  const DeviceChoice choice = read_device(plan.device, "--device");
  const bool on_gpu = choice.gpu || (choice.automatic && !survey_gpus().gpus.empty());
  if (plan.soak) return {ops::soak_name(soak_dim(plan, on_gpu))};
  std::vector<std::string> names;
  for (const Point& point : list_points(plan, on_gpu)) names.push_back(case_name(point));
  return names;
}

}  // namespace infermeter
