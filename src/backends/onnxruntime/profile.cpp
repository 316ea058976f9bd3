#include "backends/onnxruntime/profile.hpp"

#include <algorithm>

#include "formats/archive.hpp"
#include "measure/backend.hpp"
#include "stats/distribution.hpp"

namespace infermeter::ort {
namespace {

struct ProfiledNode {
  std::string name;
  std::string op;
  std::vector<double> times;  ///< Each call has one, in seconds.
  std::vector<std::string> kernels;
};

/// The profiler writes a call's nodes before the call itself, and a node's kernels after the node.
std::vector<ProfiledNode> read_profiled_nodes(const Json& events, bool on_gpu) {
  constexpr std::string_view ending = "_kernel_time";
  std::vector<ProfiledNode> nodes;
  std::map<std::string, std::size_t> places;
  std::size_t calls = 0;
  std::optional<std::size_t> last;
  for (const Json& event : events) {
    const std::string category = event.value("cat", "");
    const std::string name = event.value("name", "");
    if (name == "model_run") ++calls;
    if (category == "Node" && name.ends_with(ending)) {
      const auto [place, is_new] = places.try_emplace(name, nodes.size());
      if (is_new) {
        nodes.push_back(
            {name.substr(0, name.size() - ending.size()), event.at("args").value("op_name", "")});
      }
      last = place->second;
      nodes[*last].times.resize(calls + 1);
    } else if (category != "Kernel") {
      continue;
    }
    if (!last || (category == "Kernel") != on_gpu) continue;
    ProfiledNode& node = nodes[*last];
    node.times.back() += event.value("dur", 0.0) * 1e-6;
    if (on_gpu && std::ranges::count(node.kernels, name) == 0) node.kernels.push_back(name);
  }
  for (ProfiledNode& node : nodes) {
    node.times.resize(std::max<std::size_t>(calls, unprofiled_calls + 1));
    node.times.erase(node.times.begin(), node.times.begin() + unprofiled_calls);
  }
  return nodes;
}

}  // namespace

std::vector<Layer> layers_in_profile(std::string_view profile,
                                     const std::optional<NodeSources>& sources, bool on_gpu) {
  std::vector<Layer> layers;
  std::vector<Seconds> heaviest;
  std::map<std::vector<std::string>, std::size_t> places;
  for (ProfiledNode& node : read_profiled_nodes(parse_trusted_json(profile), on_gpu)) {
    // The nodes inside a loop or a branch must not count twice.
    const bool holds_others = node.op == "Loop" || node.op == "If" || node.op == "Scan";
    const bool is_known = sources && sources->contains(node.name);
    if (!on_gpu && (sources ? !is_known : holds_others)) continue;
    const auto own = is_known ? sources->at(node.name) : std::vector<std::string>{};
    const std::size_t place =
        own.empty() ? layers.size() : places.try_emplace(own, layers.size()).first->second;
    if (place == layers.size()) {
      layers.push_back({own.empty() ? node.name : name_of_sources(own), node.op, {}, 0, own});
      heaviest.emplace_back();
    }
    Layer& layer = layers[place];
    const Seconds time{median_of(std::move(node.times))};
    layer.time += time;
    if (time > heaviest[place]) layer.kind = node.op;
    heaviest[place] = std::max(heaviest[place], time);
    if (node.kernels.empty()) continue;
    std::vector<std::string>& kernels = layer.kernels ? *layer.kernels : layer.kernels.emplace();
    kernels.insert(kernels.end(), node.kernels.begin(), node.kernels.end());
  }
  if (on_gpu && std::ranges::none_of(layers, [](auto& one) { return one.kernels.has_value(); }))
    fail(Cause::runtime, "this build of ONNX Runtime does not profile kernels");
  return layers;
}

}  // namespace infermeter::ort
