#include "convert/route.hpp"

#include <algorithm>

#include "backends/cpp/target.hpp"
#include "backends/kind.hpp"
#include "base/error.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"

namespace infermeter::convert {
namespace {

/// The target's own backend comes first.
std::vector<std::string> backends_for(const std::string& target) {
  const std::string& own = backend_for(target).name;
  std::vector<std::string> names{own};
  if (own != "torch" && !has_extension(target, ".onnx")) return names;
  for (const char* name : {"onnxruntime", "tensorrt", "openvino"}) {
    if (name != own) names.emplace_back(name);
  }
  return names;
}

}  // namespace

bool narrows_files(const std::string& backend, const std::string& dtype) {
  if (backend == "openvino") return dtype == "int8";
  return (backend == "onnxruntime" || backend == "tensorrt") &&
         (dtype == "int8" || dtype == "fp16");
}

bool defines_model(const std::string& key) {
  return key.starts_with("init.") || key.starts_with("arg.") || key == "call" || key == "weights" ||
         key == "mode" || key == "problem";
}

std::vector<Key> keys_of(const std::string& target) {
  const std::vector<std::string> backends = backends_for(target);
  std::vector<Key> keys{{"backend", Key::Type::choice, backends}};
  if (backends[0] == "torch") {
    keys.push_back({"dtype", Key::Type::choice, {"fp32", "tf32", "fp16", "bf16", "int8"}});
  } else if (has_extension(target, ".onnx")) {
    keys.push_back({"dtype", Key::Type::choice, {"fp32", "tf32", "fp16", "int8"}});
  }
  for (const std::string& backend : backends) {
    for (Key& key : backend_named(backend).keys(target)) {
      auto known = std::ranges::find(keys, key.name, &Key::name);
      if (known == keys.end()) known = keys.insert(known, std::move(key));
      if (known->name != "dtype" && !defines_model(known->name)) known->backends.push_back(backend);
    }
  }
  if (backends.size() > 1) {
    std::vector<std::string> quantising = backends;
    std::erase(quantising, "torch");
    keys.push_back({"quantize", Key::Type::choice, {"static", "dynamic"}, quantising});
    keys.push_back({"wide", Key::Type::text, {}, quantising});
  }
  return keys;
}

std::string backend_of(const ContenderPlan& contender) {
  return setting(contender.settings, "backend", backend_for(contender.target).name);
}

std::optional<std::string> precision_conflict(const ContenderPlan& contender) {
  const bool in_torch = backend_of(contender) == "torch";
  const std::string dtype = setting(contender.settings, "dtype");
  if (in_torch && dtype == "int8")
    return "dtype=int8 comes from ONNX Runtime's quantiser, so it needs backend=onnxruntime or "
           "backend=tensorrt";
  if (dtype == "bf16" && narrows_files(backend_of(contender), "fp16"))
    return "dtype=bf16 needs backend=torch or backend=openvino: ONNX Runtime's tooling converts to "
           "fp16 and int8 only";
  if (dtype == "tf32" && backend_of(contender) == "openvino")
    return "dtype=tf32 needs a GPU, and OpenVINO runs on the CPU";
  if (contender.settings.contains("wide") && !narrows_files(backend_of(contender), dtype))
    return "wide names the layers that stay in fp32, so it needs dtype=int8 or dtype=fp16";
  if (dtype == "int8" && backend_of(contender) == "tensorrt" &&
      setting(contender.settings, "quantize") == "dynamic")
    return "TensorRT needs its scales beforehand, so it takes only quantize=static";
  return std::nullopt;
}

void require_int8_for_quantize(const std::vector<ContenderPlan>& contenders) {
  bool given = false;
  for (const ContenderPlan& contender : contenders) {
    if (!contender.settings.contains("quantize")) continue;
    if (setting(contender.settings, "dtype") == "int8") return;
    given = true;
  }
  if (given)
    reject_at({.value = "quantize"}, "key 'quantize' applies to no contender: it needs dtype=int8");
}

Route route_for(const ContenderPlan& contender) {
  if (const auto conflict = precision_conflict(contender)) reject("{}", *conflict);
  Route route{backend_of(contender)};
  if (route.backend == "torch") return route;
  if (const auto kernel = cpp::kernel_target(contender.target))
    route.compiles = !kernel->is_library();
  const std::string dtype = setting(contender.settings, "dtype");
  route.exports = backend_for(contender.target).name == "torch";
  if (narrows_files(route.backend, dtype)) route.precision = dtype;
  if (const std::string how = setting(contender.settings, "quantize"); !how.empty())
    route.quantization = parse_name<Quantization>(how, "quantize");
  route.builds =
      route.backend == "tensorrt" && (route.exports || has_extension(contender.target, ".onnx"));
  return route;
}

}  // namespace infermeter::convert
