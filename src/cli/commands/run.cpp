#include "app/resolution.hpp"
#include "base/limits.hpp"
#include "base/spelling.hpp"
#include "cli/common_flags.hpp"
#include "cli/job.hpp"
#include "compat/flags.hpp"
#include "judge/agreement/rules.hpp"
#include "plan/cases.hpp"
#include "plan/given_names.hpp"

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

Plan read_run_plan(const Arguments& typed) {
  const Arguments arguments = translate_clip_flags(typed);
  if (!arguments.has("TARGET")) reject("name a model to run, as in: infermeter run model.onnx");
  RunPlan plan;
  ContenderFlags flags = read_contender_flags(arguments, arguments.all("TARGET"));
  flags.names_file = names_model_file;
  plan.contenders = expand_contenders(flags, model_keys);
  apply_clip_flags(arguments, plan.contenders, convert::backend_of);
  name_kernelbench_problem(plan.contenders);
  skip_impossible(plan);
  apply_names(arguments, plan.contenders, plan.skipped.size());
  convert::require_int8_for_quantize(plan.contenders);
  plan.data = read_data_flags(arguments);
  plan.layers = arguments.has("--layers");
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
  return plan;
}

}  // namespace

Subcommand run_command() {
  FlagGroup contenders{"Contenders", contender_flags()};
  contenders.flags.insert(
      contenders.flags.begin(),
      {"TARGET", "",
       "A .onnx, .engine, .pt or .pt2 file; file.py:NAME, module:NAME, hf:NAME, timm:NAME or "
       "open_clip:NAME",
       true});
  contenders.flags.push_back({"--device", "auto|cpu|cuda[:N]", "Where they run (auto)"});
  contenders.flags.push_back(python_flag());
  const FlagGroup inputs{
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
  FlagGroup measuring = schedule_flags();
  measuring.flags.insert(measuring.flags.begin(),
                         {"--timing", "compute|end-to-end|pipelined",
                          "What latency covers (compute); end-to-end adds the copies"});
  measuring.flags.push_back({"--layers", "", "Also find the time and the error of each layer"});
  FlagGroup judging = judging_flags();
  judging.flags.push_back(
      {"--agree", "RULE",
       "The same answer: close, labels, top5, cosine, boxes, psnr or file.py:NAME"});
  judging.flags.push_back(
      {"--min-agreement", "PERCENT", "The rows that must agree (100% for close, else 98%)"});
  judging.flags.push_back(
      {"--tolerance", "ERROR", "Relative L2 error at which outputs agree (by precision)"});
  FlagGroup output = output_flags();
  output.flags.push_back({"--keep", "DIR", "Copy the models that were converted into this folder"});
  return {"run",
          "Compare models, runtimes or settings; the first contender is the baseline",
          {contenders, inputs, measuring, judging, gate_flags(), output, clip_flags()},
          R"(Keys:
  All           backend=torch|onnxruntime|tensorrt  dtype=fp32|tf32|fp16|bf16|int8  cuda_graph=on
                device=cpu|cuda[:N]  python=PATH  quantize=static|dynamic  cache=cold
  PyTorch       compile=off|default|reduce-overhead|max-autotune  threads=N  call=METHOD  arg.NAME=V
                init.NAME=V  weights=random|FILE  mode=NAME  problem=FILE.py  reset=NAME
                layout=contiguous|channels_last
  ONNX Runtime  provider=cpu|cuda|tensorrt|PLUGIN.so  provider.NAME=V  session.NAME=V  threads=N
                optimization=off|basic|extended|all  library=PATH
  TensorRT      profile=N  plugins=PATH  host_code=on  build.NAME=V

Examples:
  infermeter run old.onnx new.onnx --fail-if-slower 2%
  infermeter run examples/mlp.py:MLP --shape 4096x1 --vary compile=off,default --timing pipelined
  infermeter run timm:resnet18.a1_in1k --vary backend=torch,onnxruntime --batch 1,8 -o report.html
  infermeter run hf:my-model --vary backend=torch,onnxruntime --data reviews.csv --agree labels
  infermeter run bert.onnx --shape input_ids=1x32,1x256 --vary threads=1,4)",
          [](const Arguments& arguments) { return carry_out(arguments, read_run_plan(arguments)); },
          read_run_plan};
}

}  // namespace infermeter
