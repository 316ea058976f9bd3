#include <algorithm>

#include "app/resolution.hpp"
#include "cli/common_flags.hpp"
#include "cli/job.hpp"
#include "cli/model_flags.hpp"

namespace infermeter {
namespace {

constexpr const char* usual_batches = "1,2,4,8,16,32,64,128,256";

/// Has `run`'s own reader check each axis, on every backend that the target can be brought to.
std::vector<TuneAxis> read_axes(const Arguments& arguments, const ContenderPlan& baseline) {
  std::vector<TuneAxis> axes;
  for (const std::string& flag : arguments.all("--vary")) {
    const std::string key = flag.substr(0, flag.find('='));
    ContenderFlags flags{{baseline.target}, {flag}, {}, names_model_file};
    if (key != "backend")
      flags.vary.push_back("backend=" + join(model_keys(baseline.target)[0].choices, ","));
    if (std::ranges::count(axes, key, &TuneAxis::key) > 0)
      reject_at({"--vary"}, "--vary names '{}' twice; list all its values in one flag", key);
    TuneAxis& axis = axes.emplace_back(TuneAxis{key});
    for (const ContenderPlan& contender : expand_contenders(flags, model_keys_for(flags))) {
      const std::string value = setting(contender.settings, key);
      if (!value.empty() && std::ranges::count(axis.values, value) == 0)
        axis.values.push_back(value);
    }
  }
  return axes;
}

Seconds parse_latency_limit(std::string_view text, std::string_view what) {
  constexpr std::string_view start = "latency=";
  if (!text.starts_with(start) || to_number(text.substr(start.size())))
    reject_value(what, text, "is not a limit such as latency=20ms");
  return parse_duration(text.substr(start.size()), what);
}

void require_one_shape(TunePlan& plan, std::size_t batches) {
  if (plan.aim != Aim::throughput && batches > 1)
    reject_at({"--batch"}, "tune compares batch sizes only for --metric throughput");
  if (plan.cases.size() > std::max<std::size_t>(batches, 1))
    reject("tune takes one shape and one image size; a suite can hold an entry for each");
  std::ranges::sort(plan.cases, {}, &CasePlan::batch);
}

std::vector<std::string> flags_for_run(const Arguments& arguments, Aim aim) {
  std::vector<Flag> flags{device_flag(), python_flag(), timing_flag()};
  for (const FlagGroup& group : {input_flags(), agreement_flags()})
    flags.insert(flags.end(), group.flags.begin(), group.flags.end());
  std::vector<std::string> words;
  if (aim == Aim::energy) words.emplace_back("--energy");
  for (const Flag& flag : flags) {
    if (flag.long_name() == "--batch" && aim == Aim::throughput) continue;
    for (const std::string& value : arguments.all(flag.long_name()))
      words.insert(words.end(), {flag.long_name(), value});
  }
  return words;
}

Plan read_tune_plan(const Arguments& typed) {
  if (typed.all("TARGET").size() != 1)
    reject("name one model to tune, as in: infermeter tune model.onnx");
  TunePlan plan;
  typed.read("--budget", plan.budget, parse_duration);
  typed.read("--metric", plan.aim, parse_name<Aim>);
  typed.read("--slo", plan.slo, parse_latency_limit);
  Arguments arguments = typed;
  if (plan.aim == Aim::throughput && !typed.has("--batch"))
    arguments.values["--batch"] = {usual_batches};
  const ContenderFlags flags{arguments.all("TARGET"), {}, arguments.all("--set"), names_model_file};
  plan.contenders = expand_contenders(flags, model_keys_for(flags));
  plan.axes = read_axes(arguments, plan.contenders[0]);
  read_model_flags(arguments, plan);
  if (plan.aim == Aim::energy) {
    plan.judging.metric = "energy";
    plan.schedule.energy_rounds = least_rounds;
  }
  require_one_shape(plan, arguments.list("--batch").size());
  plan.run_flags = flags_for_run(arguments, plan.aim);
  return plan;
}

int execute_tune(const Arguments& arguments) {
  return carry_out(arguments, read_tune_plan(arguments), [](const Result& result, bool /*saved*/) {
    const bool lost = result.cases.at(0).has_warning(WarningCode::not_saved);
    return lost ? std::vector<std::string>{"--keep could not write its files"}
                : std::vector<std::string>{};
  });
}

}  // namespace

Subcommand tune_command() {
  const FlagGroup search{"Search",
                         {{"TARGET", "", "The model, as run takes it; it is the baseline", true},
                          {"--budget", "TIME", "For all of it, with compiling (5m)"},
                          {"--metric", "latency|throughput|energy",
                           "The aim (latency); throughput searches batch sizes too"},
                          {"--slo", "latency=TIME", "A limit on the p95 of a call"},
                          {"--vary", "KEY=V1,V2", "Add an axis, or replace one", true},
                          {"--set", "KEY=V", "Fix a key, for the baseline too", true},
                          device_flag(),
                          python_flag()}};
  FlagGroup measuring{"Measuring", {timing_flag()}};
  std::ranges::copy_if(schedule_flags().flags, std::back_inserter(measuring.flags), [](auto& flag) {
    return flag.names == "--no-fork" || flag.names == "--no-interleave" ||
           flag.names == "--timeout" || flag.names == "--order-seed";
  });
  FlagGroup inputs = input_flags();
  inputs.reword("--shape", "One input's shape");
  inputs.reword("--image-size", "The size of images");
  inputs.reword("--batch", "The batch size, or for --metric throughput those to try");
  FlagGroup output = output_flags();
  output.flags.push_back({"--keep", "DIR", "Leave the winner here, with what loads it"});
  return {
      "tune",
      "Find the fastest set-up of a model that is still right",
      {search, inputs, measuring, agreement_flags(), output},
      R"(Examples:
  infermeter tune hf:my-model --data reviews.csv --agree labels --keep best
  infermeter tune model.onnx --input x=rows.npy --batch 1 --budget 1m --set threads=4
  infermeter tune timm:resnet18.a1_in1k --metric throughput --slo latency=20ms)",
      execute_tune,
      read_tune_plan,
      {"--data", "--agree", "--budget", "--metric", "--shape", "--batch", "--keep", "--output"}};
}

}  // namespace infermeter
