#include "cli/model_flags.hpp"

#include "base/limits.hpp"
#include "base/spelling.hpp"
#include "cli/common_flags.hpp"
#include "judge/agreement/rules.hpp"
#include "plan/cases.hpp"

namespace infermeter {
namespace {

DataRequest read_data_flags(const Arguments& arguments) {
  for (const char* flag : {"--data", "--data-column", "--truth-column", "--preprocess"}) {
    if (arguments.last(flag) == "") reject_at({flag}, "{} is empty", flag);
    if (arguments.has(flag) && !arguments.has("--data")) reject_at({flag}, "{} needs --data", flag);
  }
  DataRequest data{arguments.last("--data").value_or(""),
                   {},
                   arguments.last("--truth-column").value_or(""),
                   arguments.last("--preprocess").value_or("")};
  for (const std::string& column : arguments.list("--data-column"))
    data.columns.emplace_back(unquote(column));
  if (data.columns.size() > limits::inputs) reject("more than {} columns", limits::inputs);
  if (const std::string& name = data.preprocess;
      !name.empty() && (!contains(name, ":") || name.ends_with(':')))
    reject_value("--preprocess", name, "names no function, as file.py:NAME does");
  return data;
}

}  // namespace

Flag timing_flag() {
  return {"--timing", "compute|end-to-end|pipelined",
          "What latency covers (compute); end-to-end adds the copies"};
}

Flag device_flag() { return {"--device", "auto|cpu|cuda[:N]", "Where they run (auto)"}; }

FlagGroup input_flags() {
  return {
      "Inputs",
      {{"--shape", "[NAME=]1x3x224x224[:TYPE]", "One input's shape; a list makes several cases",
        true},
       {"--batch", "N[,N]", "Batch sizes, one case each", true},
       {"--image-size", "HxW[,HxW]", "Image sizes, one case each", true},
       {"--input", "NAME=FILE.npy", "Real data for one input", true},
       {"--data", "PATH", "Your examples: text lines, .jsonl, .csv, .npz or a folder of images"},
       {"--data-column", "NAME[,NAME]",
        "The column, field or array of --data (text); two make a pair", true},
       {"--truth-column", "NAME", "The one that holds the true labels"},
       {"--preprocess", "file.py:NAME",
        "Makes an example into the inputs, in place of the target's own way"},
       {"--seed", "N", "For random inputs and weights (0)"}}};
}

FlagGroup agreement_flags() {
  FlagGroup judging = judging_flags();
  judging.flags.push_back(
      {"--agree", "RULE",
       "The same answer: close, labels, top5, cosine, boxes, psnr or file.py:NAME"});
  judging.flags.push_back(
      {"--min-agreement", "PERCENT", "The rows that must agree (100% for close, else 98%)"});
  judging.flags.push_back(
      {"--tolerance", "ERROR", "Relative L2 error at which outputs agree (by precision)"});
  return judging;
}

void read_model_flags(const Arguments& arguments, RunPlan& plan) {
  plan.data = read_data_flags(arguments);
  plan.keep_folder = arguments.last("--keep").value_or("");
  plan.cases = expand_cases({arguments.all("--shape"), arguments.all("--input"),
                             arguments.all("--batch"), arguments.all("--image-size")});
  arguments.read("--timing", plan.timing, parse_name<Timing>);
  read_worker_flags(arguments, plan);
  if (const AgreementRule* rule = find_rule(plan.judging.agree);
      rule != nullptr && !rule->reads_classes && !plan.data.truth_column.empty()) {
    reject_at({"--truth-column"}, "--truth-column needs classes, and --agree {} reads none",
              rule->name);
  }
}

}  // namespace infermeter
