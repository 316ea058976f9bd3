#include "app/ops/ops_plan.hpp"
#include "base/text.hpp"
#include "cli/common_flags.hpp"
#include "cli/job.hpp"
#include "compat/flags.hpp"
#include "plan/given_names.hpp"

namespace infermeter {
namespace {

Plan read_ops_plan(const Arguments& arguments) {
  ContenderFlags flags = read_contender_flags(arguments, {});
  for (const std::string key : {"dtype", "cache"}) {
    if (const auto value = arguments.last("--" + key)) {
      if (contains(*value, ","))
        reject_at({"--" + key}, "--{0} takes one value; compare several with --vary {0}={1}", key,
                  *value);
      flags.set.insert(flags.set.begin(), key + "=" + *value);
    }
  }
  OpsPlan plan;
  plan.contenders = expand_ops_contenders(std::move(flags));
  apply_names(arguments, plan.contenders);
  plan.ops = arguments.list("--ops");
  for (const std::string& dim : arguments.list("--dims"))
    plan.dims.push_back(parse_count(dim, "--dims"));
  arguments.read("--soak", plan.soak, parse_duration);
  read_worker_flags(arguments, plan);
  plan.all_gpus = lower(plan.device) == "all";
  if (plan.all_gpus) plan.device = "cuda";
  return plan;
}

int execute_ops(const Arguments& arguments) {
  const Plan plan = read_ops_plan(arguments);
  return carry_out_together(translate_cost_log(arguments), plan);
}

}  // namespace

Subcommand ops_command() {
  const FlagGroup cases{
      "Operations",
      {{"--ops", "NAME[,NAME]", "Which to measure (all that the device has)", true},
       {"--dims", "N[,N]", "Sizes of the square matrices (512 to 16384; on a CPU to 2048)", true},
       {"--dtype", "bf16|fp16|fp32", "Their type (bf16; on a CPU fp32)"},
       {"--cache", "warm|cold", "Whether the cache is emptied before each call (warm)"},
       {"--soak", "TIME", "Instead, repeat a chain of them and watch the device's health"},
       {"--seed", "N", "For the random operands (0)"}}};
  FlagGroup contenders{"Contenders", contender_flags()};
  contenders.reword("--set", "Set a key for all contenders");
  contenders.flags.push_back(
      {"--device", "auto|cpu|cuda[:N]|all", "Where they run (auto); all names a slow GPU"});
  contenders.flags.push_back(python_flag());
  FlagGroup measuring = schedule_flags();
  measuring.reword("--max-time", "Or after this much measuring (50ms to 2s)");
  measuring.reword("--repeats", "Sets of fresh workers (1; at least 3 for a comparison)");
  FlagGroup output = output_flags();
  output.flags.push_back(cost_log_flag());
  return {
      "ops",
      "Measure what basic operations cost on this GPU or CPU",
      {cases, contenders, measuring, judging_flags(), gate_flags(), output},
      R"(Operations: rand_pinned rand_device alloc_pinned h2d silu sigmoid matmul normalize d2h copy
Keys:       backend=native|torch  dtype=bf16|fp16|fp32  cache=warm|cold  threads=N

Examples:
  infermeter ops
  infermeter ops --ops silu,matmul --dims 1000,4096 --vary backend=native,torch
  infermeter ops --soak 10m -o soak.json
  mpirun -n 16 infermeter ops -o cluster.html)",
      execute_ops,
      read_ops_plan,
      {"--ops", "--dims", "--vary", "--device", "--output"}};
}

}  // namespace infermeter
