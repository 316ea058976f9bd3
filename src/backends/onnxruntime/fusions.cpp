#include "backends/onnxruntime/fusions.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

namespace infermeter::ort {
namespace {

/// Finds a graph's nodes by their names and their tensors.
class GraphIndex {
 public:
  explicit GraphIndex(std::span<const GraphNode> nodes) {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      named_.emplace(nodes[i].name, i);
      for (const std::string& output : nodes[i].outputs) producers_.emplace(output, i);
    }
    producers_.erase("");
    consumers_.resize(nodes.size());
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for (const std::string& input : nodes[i].inputs) {
        if (const auto from = producer(input)) consumers_[*from].insert(i);
      }
    }
  }

  [[nodiscard]] std::optional<std::size_t> named(std::string_view name) const {
    return find(named_, name);
  }
  [[nodiscard]] std::optional<std::size_t> producer(std::string_view tensor) const {
    return find(producers_, tensor);
  }
  [[nodiscard]] std::optional<std::size_t> only_consumer(std::size_t node) const {
    return consumers_[node].size() == 1 ? std::optional(*consumers_[node].begin()) : std::nullopt;
  }

 private:
  using Places = std::map<std::string_view, std::size_t>;

  static std::optional<std::size_t> find(const Places& places, std::string_view name) {
    const auto found = places.find(name);
    return found == places.end() ? std::nullopt : std::optional(found->second);
  }

  Places named_;
  Places producers_;
  std::vector<std::set<std::size_t>> consumers_;
};

/// Such a node only brings a tensor into another form, whatever its output is called.
bool changes_form_only(const std::string& op) {
  return op.starts_with("Reorder") || op.starts_with("Memcpy") || op == "DequantizeLinear";
}

/// Runtimes fuse these into the node before them.
bool follows_its_producer(const std::string& op) {
  static const std::set<std::string> ops{"Relu", "Clip",        "LeakyRelu", "Sigmoid",
                                         "Tanh", "HardSigmoid", "HardSwish", "BatchNormalization"};
  return ops.contains(op);
}

/// Works out which nodes of the source each optimised node stands for. It goes by the names that
/// survive, and gives a node that has vanished to the neighbour that took it in.
class FusionTracer {
 public:
  FusionTracer(std::span<const GraphNode> source, std::span<const GraphNode> optimized)
      : source_(source),
        optimized_(optimized),
        index_(source),
        taken_(source.size()),
        claims_(optimized.size()) {
    for (std::size_t i = 0; i < optimized.size(); ++i) claim_by_names(i);
    for (std::size_t i = 0; i < optimized.size(); ++i) claim_followers(i);
    for (std::size_t i = 0; i < optimized.size(); ++i) claim_vanished_producers(i);
    // A node that the runtime added, such as one that quantises, belongs to the one that it serves.
    const GraphIndex served(optimized);
    for (std::size_t i = optimized.size(); i-- > 0;) {
      const auto consumer = served.only_consumer(i);
      if (claims_[i].empty() && consumer) claims_[i] = claims_[*consumer];
    }
  }

  [[nodiscard]] std::vector<std::string> layers_of(std::size_t node) const {
    std::vector<std::string> layers;
    for (const std::size_t claimed : claims_[node]) {
      for (const std::string& layer : source_[claimed].layers) {
        if (std::ranges::count(layers, layer) == 0) layers.push_back(layer);
      }
    }
    return layers;
  }

 private:
  void claim(std::size_t node, std::optional<std::size_t> original) {
    if (!original) return;
    claims_[node].insert(*original);
    taken_[*original] = true;
  }

  /// The runtime and its quantiser keep a node's name, or put their own words around it.
  [[nodiscard]] std::optional<std::size_t> namesake(const GraphNode& node) const {
    std::string_view name = node.name;
    if (name.ends_with("_nchwc")) return index_.producer(name.substr(0, name.size() - 6));
    if (name.starts_with("fused ")) name.remove_prefix(6);
    for (std::size_t end = name.size(); end > 0 && end != std::string_view::npos;
         end = name.find_last_of("_/", end - 1)) {
      const std::string_view rest = name.substr(end);
      const bool is_added =
          rest.empty() || rest.starts_with("_quant") || rest.starts_with("_MatMul_quant") ||
          rest.starts_with("_token_") ||
          (rest.starts_with('/') && rest.find("Fusion") != std::string_view::npos);
      if (const auto found = is_added ? index_.named(name.substr(0, end)) : std::nullopt)
        return found;
    }
    return std::nullopt;
  }

  void claim_by_names(std::size_t node) {
    if (changes_form_only(optimized_[node].op) && !index_.named(optimized_[node].name)) return;
    claim(node, namesake(optimized_[node]));
    for (const std::string& output : optimized_[node].outputs) claim(node, index_.producer(output));
  }

  void claim_followers(std::size_t node) {
    const GraphNode& own = optimized_[node];
    // A convolution in the runtime's own layout adds its fourth input to its result.
    bool adds = own.op.ends_with("Conv") && own.op != "QLinearConv" && own.inputs.size() == 4;
    while (!claims_[node].empty()) {
      const auto next = index_.only_consumer(*claims_[node].rbegin());
      if (!next || taken_[*next] || *next < *claims_[node].rbegin()) return;
      const std::string& op = source_[*next].op;
      if (!follows_its_producer(op) &&
          !((op == "Add" || op == "Sum") && std::exchange(adds, false)))
        return;
      claim(node, next);
    }
  }

  void claim_vanished_producers(std::size_t node) {
    std::vector<std::size_t> waiting(claims_[node].begin(), claims_[node].end());
    while (!waiting.empty()) {
      const std::size_t claimed = waiting.back();
      waiting.pop_back();
      for (const std::string& input : source_[claimed].inputs) {
        const auto from = index_.producer(input);
        if (!from || taken_[*from] || source_[*from].op == "Constant") continue;
        claim(node, from);
        waiting.push_back(*from);
      }
    }
  }

  std::span<const GraphNode> source_;
  std::span<const GraphNode> optimized_;
  GraphIndex index_;
  std::vector<bool> taken_;
  std::vector<std::set<std::size_t>> claims_;
};

}  // namespace

std::map<std::string, std::vector<std::string>> trace_fusions(
    std::span<const GraphNode> source, std::span<const GraphNode> optimized) {
  const FusionTracer tracer(source, optimized);
  std::map<std::string, std::vector<std::string>> layers;
  for (std::size_t i = 0; i < optimized.size(); ++i)
    layers[optimized[i].name] = tracer.layers_of(i);
  return layers;
}

}  // namespace infermeter::ort
