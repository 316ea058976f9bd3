#include "app/resolution.hpp"
#include "cli/common_flags.hpp"
#include "cli/job.hpp"
#include "cli/model_flags.hpp"
#include "compat/flags.hpp"
#include "plan/given_names.hpp"

namespace infermeter {
namespace {

Plan read_run_plan(const Arguments& typed) {
  const Arguments arguments = translate_clip_flags(typed);
  if (!arguments.has("TARGET")) reject("name a model to run, as in: infermeter run model.onnx");
  RunPlan plan;
  ContenderFlags flags = read_contender_flags(arguments, arguments.all("TARGET"));
  flags.names_file = names_model_file;
  plan.contenders = expand_contenders(flags, model_keys_for(flags));
  apply_clip_flags(arguments, plan.contenders, convert::backend_of);
  name_kernelbench_problem(plan.contenders);
  skip_impossible(plan);
  apply_names(arguments, plan.contenders, plan.skipped.size());
  convert::require_int8_for_quantize(plan.contenders);
  plan.layers = arguments.has("--layers");
  read_model_flags(arguments, plan);
  if (arguments.has("--energy")) plan.schedule.energy_rounds = least_rounds;
  arguments.read("--idle", plan.schedule.idle, parse_duration);
  if (arguments.has("--idle") && plan.timing == Timing::pipelined)
    reject_at({"--idle"}, "--idle waits before each call, and --timing pipelined has no pause");
  return plan;
}

}  // namespace

Subcommand run_command() {
  FlagGroup contenders{"Contenders", contender_flags()};
  contenders.flags.insert(contenders.flags.begin(),
                          {"TARGET", "",
                           "A .onnx, .ort, .engine, .xml, .pt or .pt2 file, a model's folder or "
                           "KernelBench's file.py; file.py:NAME, file.cpp:NAME, "
                           "file.cu:NAME, lib.so:NAME, "
                           "module:NAME, hf:NAME, timm:NAME or open_clip:NAME",
                           true});
  contenders.flags.push_back(device_flag());
  contenders.flags.push_back(python_flag());
  FlagGroup measuring = schedule_flags();
  measuring.flags.insert(measuring.flags.begin(), timing_flag());
  measuring.flags.push_back({"--layers", "", "Also find the time and the error of each layer"});
  measuring.flags.push_back({"--energy", "", "Also find the joules of a call on a GPU"});
  measuring.flags.push_back({"--idle", "TIME", "Wait this long before each timed call"});
  FlagGroup output = output_flags();
  output.flags.push_back({"--keep", "DIR", "Copy the models that were converted into this folder"});
  return {
      "run",
      "Compare models, runtimes or settings; the first contender is the baseline",
      {contenders, input_flags(), measuring, agreement_flags(), gate_flags(), output, clip_flags()},
      R"(Keys:
  All           backend=torch|onnxruntime|tensorrt|openvino  dtype=fp32|tf32|fp16|bf16|int8
                device=cpu|cuda[:N]  python=PATH  rev=REVISION  cache=cold  cuda_graph=on
                quantize=static|dynamic  wide=[LAYER]
  PyTorch       compile=off|default|reduce-overhead|max-autotune  threads=N  call=METHOD  arg.NAME=V
                init.NAME=V  weights=random|FILE  mode=NAME  problem=FILE.py  reset=NAME
                layout=contiguous|channels_last
  ONNX Runtime  provider=cpu|cuda|tensorrt|PLUGIN.so  provider.NAME=V  session.NAME=V  threads=N
                optimization=off|basic|extended|all  library=PATH
  TensorRT      profile=N  plugins=PATH  host_code=on  build.NAME=V
  OpenVINO      threads=N  hint=latency|throughput  property.NAME=V  openvino_library=PATH
  C++, CUDA     define.NAME=V  flags=WORDS  compiler=PATH

Examples:
  infermeter run old.onnx new.onnx --fail-if-slower 2%
  infermeter run examples/mlp.py:MLP --shape 4096x1 --vary compile=off,default --timing pipelined
  infermeter run timm:resnet18.a1_in1k --vary backend=torch,onnxruntime --batch 1,8 -o report.html
  infermeter run hf:my-model --vary backend=torch,onnxruntime --data reviews.csv --agree labels
  infermeter run model.py:build --vary rev=main,. --fail-if-slower 2%
  infermeter run softmax.py:reference softmax.cu:mine --shape 4096x4096
  infermeter run bert.onnx --shape input_ids=1x32,1x256 --vary threads=1,4)",
      [](const Arguments& arguments) { return carry_out(arguments, read_run_plan(arguments)); },
      read_run_plan,
      {"--vary", "--set", "--shape", "--batch", "--data", "--agree", "--device", "--layers",
       "--fail-if-slower", "--require-agreement", "--output"}};
}

}  // namespace infermeter
