#include "compat/clip_flags.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "convert/route.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

bool names_clip_model(const Arguments& arguments) {
  return arguments.has("--pytorch-model") || arguments.has("--onnx-model") ||
         arguments.has("--trt-engine");
}

std::string clip_target(const Arguments& arguments) {
  return "open_clip:" + arguments.last("--model-name").value_or("EVA02-CLIP-B-16");
}

}  // namespace

FlagGroup clip_flags() {
  return {"Dense CLIP, as in clip_backends.py",
          {{"--pytorch-model", "FILE", "A checkpoint for open_clip; it is the baseline"},
           {"--onnx-model", "FILE", "An ONNX file to compare with it"},
           {"--trt-engine", "FILE", "An engine to compare with it"},
           {"--model-name", "NAME", "The checkpoint's model (EVA02-CLIP-B-16)"},
           {"--mode", "vanilla|csa", "Passed to PyTorch; only a label for ONNX and engines (csa)"},
           {"--batch-size", "N", "The same as --batch", true},
           {"--fp16", "", "dtype=fp16, for PyTorch only"},
           {"--all", "", "Refused: use a suite"}}};
}

Arguments translate_clip_flags(Arguments arguments) {
  if (arguments.has("--all"))
    reject(
        "--all is not taken: list the engines and sizes in a suite, as "
        "examples/suites/clip_backends.toml does, and run `infermeter suite FILE`");
  if (arguments.has("--model-name") && !names_clip_model(arguments))
    reject(
        "--model-name needs --pytorch-model; for random weights, name the target "
        "open_clip:NAME@weights=random");
  std::vector<std::string> targets = arguments.all("TARGET");
  if (arguments.has("--pytorch-model")) targets.insert(targets.begin(), clip_target(arguments));
  for (const char* flag : {"--onnx-model", "--trt-engine"}) {
    if (const auto file = arguments.last(flag)) targets.push_back(*file);
  }
  if (!targets.empty()) arguments.values["TARGET"] = targets;
  for (const std::string& size : arguments.all("--batch-size"))
    arguments.values["--batch"].push_back(size);
  if (!names_clip_model(arguments)) return arguments;
  arguments.values.try_emplace("--mode", std::vector<std::string>{"csa"});
  if (!arguments.has("--shape") && !arguments.has("--input"))
    arguments.values.try_emplace("--image-size", std::vector<std::string>{"560x560"});
  return arguments;
}

void apply_clip_flags(const Arguments& arguments, std::vector<ContenderPlan>& contenders) {
  const auto checkpoint = arguments.last("--pytorch-model");
  if (checkpoint) require_content(*checkpoint, MappedFile(*checkpoint, "the checkpoint").bytes());
  const auto mode = arguments.last("--mode");
  if (mode && mode != "vanilla" && mode != "csa")
    reject("--mode: '{}' is neither vanilla nor csa; --set mode=NAME passes any other", *mode);
  bool any_torch = false;
  for (ContenderPlan& contender : contenders) {
    if (checkpoint && contender.target == clip_target(arguments))
      contender.settings.try_emplace("weights", *checkpoint);
    if (mode) contender.settings.try_emplace("mode", *mode);
    if (convert::backend_of(contender) != "torch") continue;
    any_torch = true;
    if (arguments.has("--fp16")) contender.settings.try_emplace("dtype", "fp16");
  }
  if (arguments.has("--fp16") && !any_torch && !names_clip_model(arguments))
    reject("--fp16 is for PyTorch only; --set dtype=fp16 converts an ONNX file");
}

}  // namespace infermeter
