#include "compat/flags.hpp"

#include "base/error.hpp"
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

std::vector<std::string> join_image_size(std::vector<std::string> words) {
  for (std::size_t i = 0; i + 2 < words.size(); ++i) {
    if (words[i] != "--image-size" || !to_integer(words[i + 1]) || !to_integer(words[i + 2]))
      continue;
    words[i + 1] += "x" + words[i + 2];
    words.erase(words.begin() + static_cast<std::ptrdiff_t>(i) + 2);
  }
  return words;
}

Arguments translate_clip_flags(Arguments arguments) {
  if (arguments.has("--all"))
    reject_at({"--all"},
              "--all is not taken: list the engines and sizes in a suite, as "
              "examples/suites/clip_backends.toml does, and run `infermeter suite FILE`");
  if (arguments.has("--model-name") && !names_clip_model(arguments))
    reject_at({"--model-name"},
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

void apply_clip_flags(const Arguments& arguments, std::vector<ContenderPlan>& contenders,
                      std::string (*backend_of)(const ContenderPlan&)) {
  const auto checkpoint = arguments.last("--pytorch-model");
  blaming({"--pytorch-model"}, [&] {
    if (checkpoint) require_content(*checkpoint, MappedFile(*checkpoint, "the checkpoint").bytes());
  });
  const auto mode = arguments.last("--mode");
  if (mode && mode != "vanilla" && mode != "csa")
    reject_value("--mode", *mode, "is neither vanilla nor csa; --set mode=NAME passes any other");
  bool any_torch = false;
  for (ContenderPlan& contender : contenders) {
    if (checkpoint && contender.target == clip_target(arguments))
      contender.settings.try_emplace("weights", *checkpoint);
    if (mode) contender.settings.try_emplace("mode", *mode);
    if (backend_of(contender) != "torch") continue;
    any_torch = true;
    if (arguments.has("--fp16")) contender.settings.try_emplace("dtype", "fp16");
  }
  if (arguments.has("--fp16") && !any_torch && !names_clip_model(arguments))
    reject_at({"--fp16"}, "--fp16 is for PyTorch only; --set dtype=fp16 converts an ONNX file");
}

Flag cost_log_flag() {
  return {"--log", "FILE", "Append a table of CPU and GPU cost for each size"};
}

Arguments translate_cost_log(Arguments arguments) {
  if (const auto log = arguments.last("--log")) {
    if (arguments.has("--soak"))
      reject("--log is a table of single operations, which --soak does not measure");
    arguments.values["--output"].push_back("op-costs:" + *log);
  }
  return arguments;
}

}  // namespace infermeter
