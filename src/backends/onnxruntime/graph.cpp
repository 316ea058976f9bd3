#include "backends/onnxruntime/graph.hpp"

#include <set>

#include <protozero/pbf_writer.hpp>

#include "backends/onnxruntime/model_inputs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter::ort {
namespace {

// These are numbers of fields in onnx.proto.
constexpr std::uint32_t graph_of_model = 7;
constexpr std::uint32_t node_of_graph = 1;
constexpr std::uint32_t output_of_graph = 12;
constexpr std::uint32_t name_of_node = 3;
constexpr std::uint32_t metadata_of_node = 9;

/// Returns every value of one field that holds text or a message.
std::vector<std::string_view> field_values(std::string_view message, std::uint32_t field) {
  std::vector<std::string_view> values;
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next(field, protozero::pbf_wire_type::length_delimited)) {
      const protozero::data_view value = reader.get_view();
      values.emplace_back(value.data(), value.size());
    }
  } catch (const protozero::exception&) {
    reject("the ONNX model is damaged");
  }
  return values;
}

std::string_view field_value(std::string_view message, std::uint32_t field) {
  const std::vector<std::string_view> values = field_values(message, field);
  return values.empty() ? std::string_view() : values.back();
}

/// PyTorch's exporter writes a list such as "['', 'layer1', 'layer1.0', 'add']", which ends with
/// the innermost module and the operation.
std::vector<std::string> module_in_scopes(std::string_view scopes) {
  const std::vector<std::string> names = split(scopes, ',');
  if (names.size() < 3) return {};
  return {std::string(unquote(names[names.size() - 2]))};
}

GraphNode read_graph_node(std::string_view message) {
  GraphNode node{std::string(field_value(message, name_of_node)),
                 std::string(field_value(message, 4))};
  for (const std::string_view input : field_values(message, 1)) node.inputs.emplace_back(input);
  for (const std::string_view output : field_values(message, 2)) node.outputs.emplace_back(output);
  if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0];
  for (const std::string_view entry : field_values(message, metadata_of_node)) {
    const std::string_view key = field_value(entry, 1);
    const std::string_view value = field_value(entry, 2);
    if (key == "infermeter.layers") node.layers = split(value, '\n');
    if (key == "infermeter.keys") node.keys = split(value, '\n');
    if (key == "pkg.torch.onnx.name_scopes" && node.layers.empty())
      node.layers = module_in_scopes(value);
  }
  if (node.layers.empty()) node.layers = {node.name};
  return node;
}

/// Calls `replace` for each value of `field`, and copies the other fields as they are.
template <class Replace>
std::string with_field_replaced(std::string_view message, std::uint32_t field, Replace replace) {
  std::string copy;
  copy.reserve(message.size());
  protozero::pbf_reader reader(message.data(), message.size());
  for (const char* start = message.data(); reader.next(); start = reader.data().data()) {
    if (reader.tag_and_type() == nested(field)) {
      const protozero::data_view value = reader.get_view();
      protozero::pbf_writer(copy).add_message(
          field, replace(std::string_view(value.data(), value.size())));
    } else {
      reader.skip();
      copy.append(start, reader.data().data());
    }
  }
  return copy;
}

}  // namespace

std::vector<GraphNode> read_graph_nodes(std::string_view model) {
  std::vector<GraphNode> nodes;
  for (const std::string_view node :
       field_values(field_value(model, graph_of_model), node_of_graph))
    nodes.push_back(read_graph_node(node));
  return nodes;
}

std::string with_names_and_outputs(std::string_view model, std::span<const std::string> outputs) {
  // A message that is damaged is refused here, before any of it is copied.
  std::ignore = field_values(model, graph_of_model);
  return with_field_replaced(model, graph_of_model, [&](std::string_view graph) {
    std::set<std::string> taken;
    for (const std::string_view node : field_values(graph, node_of_graph))
      taken.emplace(field_value(node, name_of_node));
    std::string named = with_field_replaced(graph, node_of_graph, [&](std::string_view node) {
      std::string copy(node);
      // Of a field that is given twice, the last counts.
      if (const std::string name = read_graph_node(node).name; taken.insert(name).second)
        protozero::pbf_writer(copy).add_string(name_of_node, name);
      return copy;
    });
    std::set<std::string_view> present;
    for (const std::string_view output : field_values(graph, output_of_graph))
      present.insert(field_value(output, 1));
    for (const std::string& output : outputs) {
      if (!present.insert(output).second) continue;
      std::string value;
      protozero::pbf_writer(value).add_string(1, output);
      protozero::pbf_writer(named).add_message(output_of_graph, value);
    }
    return named;
  });
}

}  // namespace infermeter::ort
