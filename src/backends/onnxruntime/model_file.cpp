#include "backends/onnxruntime/model_file.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <protozero/pbf_reader.hpp>

#include "backends/onnxruntime/model_inputs.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "model/tensor.hpp"
#include "sys/files.hpp"

// The numbers in the `case` labels are field numbers from onnx.proto.
namespace infermeter::ort {
namespace {

using protozero::pbf_reader;

constexpr std::array<std::pair<int, DType>, 22> type_codes{{
    {1, DType::fp32},         {2, DType::uint8},        {3, DType::int8},
    {4, DType::uint16},       {5, DType::int16},        {6, DType::int32},
    {7, DType::int64},        {9, DType::boolean},      {10, DType::fp16},
    {11, DType::fp64},        {12, DType::uint32},      {13, DType::uint64},
    {14, DType::complex64},   {15, DType::complex128},  {16, DType::bf16},
    {17, DType::fp8e4m3},     {18, DType::fp8e4m3fnuz}, {19, DType::fp8e5m2},
    {20, DType::fp8e5m2fnuz}, {21, DType::uint4},       {22, DType::int4},
    {23, DType::fp4e2m1},
}};

struct Node {
  std::string op;
  std::vector<std::string> inputs;
  std::string output;
  std::int64_t axis = 0;
};

class Scanner {
 public:
  void read_graph(pbf_reader graph, int depth) {
    if (depth > limits::graph_depth) return;
    while (graph.next()) {
      switch (graph.tag_and_type()) {
        case nested(1):
          read_node(graph.get_message(), depth);
          break;
        case nested(5):
          read_tensor(graph.get_message(), {});
          break;
        case nested(11):
          if (InputSpec input = read_input(graph.get_message()); depth == 0)
            facts_.inputs.push_back(std::move(input));
          break;
        default:
          graph.skip();
      }
    }
  }

  /// The bodies of a model's own functions are not read, and may hold any operator.
  ModelFacts finish(bool has_functions) {
    // The nodes are visited backwards, so that a table's bound reaches the input that indexes it.
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) follow_indices(*node);
    facts_.precision = lowest_precision();
    facts_.is_transformer = has_attention() && is_mostly_matrices();
    facts_.multiplies_matrices =
        has_functions ||
        has_op({"MatMul", "Gemm", "Conv", "Einsum", "Attention", "LSTM", "GRU", "RNN", "MoE"});
    // Older exporters list the weights among the inputs.
    std::erase_if(facts_.inputs,
                  [&](const InputSpec& input) { return shapes_.contains(input.name); });
    for (InputSpec& input : facts_.inputs) {
      if (facts_.index_bounds.contains(input.name))
        input.index_bound = facts_.index_bounds.at(input.name);
    }
    return std::move(facts_);
  }

 private:
  void read_tensor(pbf_reader tensor, std::string name) {
    Shape shape;
    std::optional<DType> type;
    while (tensor.next()) {
      switch (tensor.tag_and_type()) {
        case number(1):
          shape.push_back(tensor.get_int64());
          break;
        case nested(1):
          for (const std::int64_t size : tensor.get_packed_int64()) shape.push_back(size);
          break;
        case number(2):
          type = dtype_from_onnx(tensor.get_int32());
          break;
        case nested(8):
          if (const std::string own = tensor.get_string(); name.empty()) name = own;
          break;
        case nested(13):
          read_external_entry(tensor.get_message());
          break;
        default:
          tensor.skip();
      }
    }
    if (type) weight_types_.insert(*type);
    shapes_[name] = std::move(shape);
  }

  void read_external_entry(pbf_reader entry) {
    std::array<std::string, 2> key_and_value;
    while (entry.next()) {
      if (entry.tag_and_type() == nested(1) || entry.tag_and_type() == nested(2)) {
        std::string& part = key_and_value.at(entry.tag() - 1);  // Reading the value clears the tag.
        part = entry.get_string();
      } else {
        entry.skip();
      }
    }
    if (key_and_value[0] == "location") facts_.external_files.insert(key_and_value[1]);
  }

  void read_node(pbf_reader reader, int depth) {
    Node node;
    while (reader.next()) {
      switch (reader.tag_and_type()) {
        case nested(1):
          node.inputs.push_back(reader.get_string());
          break;
        case nested(2):
          node.output = reader.get_string();
          break;
        case nested(4):
          node.op = reader.get_string();
          break;
        case nested(5):
          read_attribute(reader.get_message(), node, depth);
          break;
        default:
          reader.skip();
      }
    }
    nodes_.push_back(std::move(node));
  }

  void read_attribute(pbf_reader attribute, Node& node, int depth) {
    std::string name;
    while (attribute.next()) {
      switch (attribute.tag_and_type()) {
        case nested(1):
          name = attribute.get_string();
          break;
        case number(3):
          if (const std::int64_t value = attribute.get_int64(); name == "axis") node.axis = value;
          break;
        case nested(5):
          read_tensor(attribute.get_message(), node.output);
          break;
        case nested(6):
          read_graph(attribute.get_message(), depth + 1);
          break;
        default:
          attribute.skip();
      }
    }
  }

  void bound(const std::string& tensor, std::int64_t rows) {
    auto& known = facts_.index_bounds.try_emplace(tensor, rows).first->second;
    known = std::min(known, rows);
  }

  void follow_indices(const Node& node) {
    static const std::set<std::string> keep_values{"Cast",    "Identity",  "Reshape",
                                                   "Squeeze", "Unsqueeze", "Flatten",
                                                   "Slice",   "Transpose", "Expand"};
    if (node.op == "Gather" && node.inputs.size() == 2 && shapes_.contains(node.inputs[0])) {
      const Shape& table = shapes_.at(node.inputs[0]);
      const std::int64_t axis = node.axis < 0 ? node.axis + std::ssize(table) : node.axis;
      if (axis >= 0 && axis < std::ssize(table))
        bound(node.inputs[1], table[static_cast<std::size_t>(axis)]);
    } else if (keep_values.contains(node.op) && !node.inputs.empty() &&
               facts_.index_bounds.contains(node.output)) {
      bound(node.inputs[0], facts_.index_bounds.at(node.output));
    }
  }

  /// The nodes are in order, so a product after a softmax takes that for its weights.
  [[nodiscard]] bool has_attention() const {
    const auto softmax = std::ranges::find(nodes_, "Softmax", &Node::op);
    return std::any_of(softmax, nodes_.end(),
                       [](const Node& node) { return node.op == "MatMul"; }) ||
           std::ranges::any_of(nodes_,
                               [](const Node& node) { return node.op.ends_with("Attention"); });
  }

  [[nodiscard]] bool is_mostly_matrices() const {
    double balance = 0;
    for (const auto& [name, shape] : shapes_) {
      double weights = 1;
      for (const std::int64_t size : shape) weights *= static_cast<double>(size);
      if (shape.size() == 2) balance += weights;
      // A constant that starts with an axis of 1 is a mask or holds positions.
      if (shape.size() > 2 && shape[0] > 1) balance -= weights;
    }
    return balance > 0;
  }

  [[nodiscard]] bool has_op(std::initializer_list<const char*> parts) const {
    return std::ranges::any_of(nodes_, [&](const Node& node) {
      return std::ranges::any_of(parts, [&](const char* part) { return contains(node.op, part); });
    });
  }

  [[nodiscard]] std::optional<std::string> lowest_precision() const {
    const auto first_of = [&](std::initializer_list<DType> types) -> std::optional<std::string> {
      for (const DType type : types) {
        if (weight_types_.contains(type)) return std::string(name_of(type));
      }
      return std::nullopt;
    };
    if (has_op({"MatMulNBits", "MatMulBnb4"}) || first_of({DType::int4, DType::uint4}))
      return "int4";
    if (auto narrow = first_of({DType::fp4e2m1, DType::fp8e5m2, DType::fp8e5m2fnuz, DType::fp8e4m3,
                                DType::fp8e4m3fnuz})) {
      return narrow;
    }
    if (has_op({"uantize", "QLinear", "Integer", "QGemm"})) return "int8";
    return first_of({DType::bf16, DType::fp16, DType::fp32, DType::fp64});
  }

  ModelFacts facts_;
  std::vector<Node> nodes_;
  std::map<std::string, Shape> shapes_;
  std::set<DType> weight_types_;
};

}  // namespace

ModelFacts scan_model(std::string_view bytes, const std::string& path) {
  require_content(path, bytes);
  if (bytes.starts_with("PK")) {
    reject("'{}' is not an ONNX model but a zip archive; if PyTorch saved it, name it .pt", path);
  }
  // Writers put the fields in order, so a model starts with its IR version.
  const bool starts_right = bytes.size() > 1 && bytes[0] == 8 && bytes[1] > 0 && bytes[1] < 64;
  Scanner scanner;
  bool has_graph = false;
  bool has_opset = false;
  bool has_functions = false;
  try {
    for (pbf_reader model(bytes.data(), bytes.size()); model.next();) {
      has_opset = has_opset || model.tag_and_type() == nested(8);
      has_functions = has_functions || model.tag_and_type() == nested(25);
      if (model.tag_and_type() == nested(7)) {
        scanner.read_graph(model.get_message(), 0);
        has_graph = true;
      } else {
        model.skip();
      }
    }
  } catch (const protozero::exception&) {
    has_graph = false;
  }
  if (has_graph && has_opset) return scanner.finish(has_functions);
  if (starts_right) reject("'{}' is truncated or damaged: it is not a whole ONNX model", path);
  reject(
      "'{}' is not an ONNX model{}", path,
      trim(bytes.substr(0, 64)).starts_with('<') ? " but a web page; download the raw file" : "");
}

std::optional<DType> dtype_from_onnx(int code) {
  const auto found = std::ranges::find(type_codes, code, &std::pair<int, DType>::first);
  return found == type_codes.end() ? std::nullopt : std::optional(found->second);
}

std::string describe_lacking_type(int code) {
  static const std::map<int, std::string> names{
      {8, "strings"}, {24, "float8e8m0"}, {25, "uint2"}, {26, "int2"}};
  return "a tensor of " +
         (names.contains(code) ? names.at(code) : fmt::format("ONNX's element type {}", code));
}

int dtype_to_onnx(DType type) {
  return std::ranges::find(type_codes, type, &std::pair<int, DType>::second)->first;
}

}  // namespace infermeter::ort
