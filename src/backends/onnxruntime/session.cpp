#include "backends/onnxruntime/session.hpp"

#include <algorithm>
#include <filesystem>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/uncopyable.hpp"
#include "device/cores.hpp"
#include "device/gpu.hpp"
#include "sys/files.hpp"
#include "sys/library.hpp"

namespace infermeter::ort {
namespace {

/// This holds the settings of one family, such as `provider.NAME`, as the arrays that the C API
/// takes.
class Options : Uncopyable {
 public:
  Options(const Settings& settings, std::string_view family, Settings defaults = {})
      : entries_(std::move(defaults)) {
    for (const auto& [key, value] : settings) {
      if (key.starts_with(family)) entries_[key.substr(family.size())] = unquote(value);
    }
    for (const auto& [key, value] : entries_) {
      keys.push_back(key.c_str());
      values.push_back(value.c_str());
    }
  }

  std::vector<const char*> keys;
  std::vector<const char*> values;

 private:
  Settings entries_;
};

/// The pip package expects its neighbours' libraries to be loaded already.
void preload_gpu_libraries(const std::vector<std::string>& paths, bool tensorrt) {
  std::vector<std::string> folders = nvidia_package_folders(paths);
  std::vector<const char*> names{"libcudart.so.", "libcublasLt.so.", "libcublas.so.",
                                 "libcurand.so.", "libnvrtc.so.",    "libcufft.so.",
                                 "libcudnn.so."};
  if (tensorrt) {
    for (const std::string& path : paths) folders.push_back(path + "/tensorrt_libs");
    names.insert(names.end(), {"libnvinfer.so.", "libnvinfer_plugin.so.", "libnvonnxparser.so."});
  }
  for (const char* name : names) {
    for (const std::string& folder : folders) {
      for (const std::string& file : files_starting_with(folder, name)) {
        std::ignore = SharedLibrary::try_open(file);
      }
    }
  }
}

GraphOptimizationLevel optimization_level(const std::string& name) {
  if (name == "off") return ORT_DISABLE_ALL;
  if (name == "basic") return ORT_ENABLE_BASIC;
  return name == "extended" ? ORT_ENABLE_EXTENDED : ORT_ENABLE_ALL;
}

}  // namespace

SessionFactory::SessionFactory(const Api& api, const BackendSpec& spec)
    : api_(api),
      spec_(spec),
      provider_(setting(spec.settings, "provider", spec.gpu ? "cuda" : "cpu")),
      environment_(
          api.make(api->ReleaseEnv, api->CreateEnv, ORT_LOGGING_LEVEL_WARNING, "infermeter")) {
  api.check(api->DisableTelemetryEvents(environment_.get()));
  if (spec.gpu) {
    preload_gpu_libraries(spec.paths, provider_ == "tensorrt");
  } else if (provider_ != "cpu") {
    register_plugin();
  }
}

void SessionFactory::register_plugin() {
  if (!api_.has(22))
    reject("plugin providers need ONNX Runtime 1.22 or later, not {}", api_.version());
  const auto devices = [&] {
    const OrtEpDevice* const* first = nullptr;
    const auto count = api_.get<std::size_t>(api_->GetEpDevices, environment_.get(), &first);
    return std::vector(first, first + count);
  };
  const auto before = devices();
  const std::filesystem::path path = std::filesystem::absolute(provider_);
  api_.check(api_->RegisterExecutionProviderLibrary(environment_.get(), path.stem().c_str(),
                                                    path.c_str()));
  for (const OrtEpDevice* device : devices()) {
    if (plugin_devices_.empty() && std::ranges::count(before, device) == 0)
      plugin_devices_.push_back(device);
  }
  if (plugin_devices_.empty())
    fail(Cause::runtime, "the provider in '{}' finds no device here", provider_);
}

void SessionFactory::append_providers(OrtSessionOptions* options, const Gpu* gpu,
                                      bool may_capture) const {
  if (gpu == nullptr) {
    const Options own(spec_.settings, "provider.");
    if (!plugin_devices_.empty()) {
      api_.check(api_->SessionOptionsAppendExecutionProvider_V2(
          options, environment_.get(), plugin_devices_.data(), plugin_devices_.size(),
          own.keys.data(), own.values.data(), own.keys.size()));
    } else if (!own.keys.empty()) {
      reject("the CPU provider takes no options, so provider.{} does not apply", own.keys[0]);
    }
    return;
  }
  const bool tensorrt = provider_ == "tensorrt";
  const Settings device{{"device_id", std::to_string(gpu->ordinal())}};
  Settings defaults = device;
  if (may_capture && setting(spec_.settings, "cuda_graph") == "on") {
    defaults[tensorrt ? "trt_cuda_graph_enable" : "enable_cuda_graph"] = "1";
  }
  if (!tensorrt && setting(spec_.settings, "dtype") == "fp32") defaults["use_tf32"] = "0";
  const Options own(spec_.settings, "provider.", defaults);
  if (tensorrt) {
    const auto trt =
        api_.make(api_->ReleaseTensorRTProviderOptions, api_->CreateTensorRTProviderOptions);
    api_.check(api_->UpdateTensorRTProviderOptions(trt.get(), own.keys.data(), own.values.data(),
                                                   own.keys.size()));
    api_.check(api_->UpdateTensorRTProviderOptionsWithValue(trt.get(), "user_compute_stream",
                                                            gpu->stream()));
    api_.check(api_->SessionOptionsAppendExecutionProvider_TensorRT_V2(options, trt.get()));
  }
  // Behind TensorRT, CUDA takes the nodes that it leaves.
  const Options plain({}, "", device);
  const Options& chosen = tensorrt ? plain : own;
  const auto cuda = api_.make(api_->ReleaseCUDAProviderOptions, api_->CreateCUDAProviderOptions);
  api_.check(api_->UpdateCUDAProviderOptions(cuda.get(), chosen.keys.data(), chosen.values.data(),
                                             chosen.keys.size()));
  api_.check(
      api_->UpdateCUDAProviderOptionsWithValue(cuda.get(), "user_compute_stream", gpu->stream()));
  api_.check(api_->SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda.get()));
}

void SessionFactory::apply_variant(OrtSessionOptions* options,
                                   const SessionVariant& variant) const {
  const auto set = [&](const char* key, const std::string& value) {
    api_.check(api_->AddSessionConfigEntry(options, key, value.c_str()));
  };
  if (!variant.model.empty()) {
    set("session.model_external_initializers_file_folder_path",
        std::filesystem::absolute(spec_.target).parent_path());
  }
  if (!variant.profile_prefix.empty())
    api_.check(api_->EnableProfiling(options, variant.profile_prefix.c_str()));
  if (variant.optimized_file.empty()) return;
  api_.check(api_->SetOptimizedModelFilePath(options, variant.optimized_file.c_str()));
  set("session.optimized_model_external_initializers_file_name", "weights");
}

Owned<OrtSession> SessionFactory::create(const Gpu* gpu, const SessionVariant* variant) const {
  const auto options = api_.make(api_->ReleaseSessionOptions, api_->CreateSessionOptions);
  // Left to itself, the runtime binds a thread to each core of the machine, allowed or not. With a
  // count it binds none.
  auto threads = to_integer(setting(spec_.settings, "threads"));
  if (!threads) threads = limited_pool_size();
  if (threads) api_.check(api_->SetIntraOpNumThreads(options.get(), static_cast<int>(*threads)));
  api_.check(api_->SetSessionGraphOptimizationLevel(
      options.get(), optimization_level(setting(spec_.settings, "optimization"))));
  if (api_.has(24)) {
    api_.check(
        api_->AddSessionConfigEntry(options.get(), "session.record_ep_graph_assignment_info", "1"));
  }
  for (const auto& [key, value] : spec_.settings) {
    if (!key.starts_with("session.")) continue;
    // Most entries' names start with "session.", but these families' do not.
    const std::string name = key.substr(key.find('.') + 1);
    const bool bare =
        name.starts_with("optimization.") || name.starts_with("mlas.") || name.starts_with("ep.");
    api_.check(api_->AddSessionConfigEntry(options.get(), (bare ? name : key).c_str(),
                                           std::string(unquote(value)).c_str()));
  }
  append_providers(options.get(), gpu, variant == nullptr);
  if (variant != nullptr) apply_variant(options.get(), *variant);
  if (variant != nullptr && !variant->model.empty()) {
    return api_.make(api_->ReleaseSession, api_->CreateSessionFromArray, environment_.get(),
                     static_cast<const void*>(variant->model.data()), variant->model.size(),
                     options.get());
  }
  return api_.make(api_->ReleaseSession, api_->CreateSession, environment_.get(),
                   spec_.target.c_str(), options.get());
}

std::vector<std::string> output_names(const Api& api, const OrtSession* session) {
  std::vector<std::string> names(api.get<std::size_t>(api->SessionGetOutputCount, session));
  for (std::size_t i = 0; i < names.size(); ++i)
    names[i] = api.text(api->SessionGetOutputName, session, i);
  return names;
}

std::optional<Placement> read_placement(const Api& api, const OrtSession* session) {
  if (!api.has(24)) return std::nullopt;
  Placement placement;
  const OrtEpAssignedSubgraph* const* subgraphs = nullptr;
  const auto count =
      api.get<std::size_t>(api->Session_GetEpGraphAssignmentInfo, session, &subgraphs);
  for (const OrtEpAssignedSubgraph* subgraph : std::span(subgraphs, count)) {
    auto& operators = placement[api.get<const char*>(api->EpAssignedSubgraph_GetEpName, subgraph)];
    const OrtEpAssignedNode* const* nodes = nullptr;
    const auto size = api.get<std::size_t>(api->EpAssignedSubgraph_GetNodes, subgraph, &nodes);
    for (const OrtEpAssignedNode* node : std::span(nodes, size)) {
      ++operators[api.get<const char*>(api->EpAssignedNode_GetOperatorType, node)];
    }
  }
  return placement;
}

}  // namespace infermeter::ort
