#include "backends/openvino/request.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace infermeter::openvino {
namespace {

constexpr const char* free_port = "ov_output_const_port_free";

/// A port of an IR file need not have a name.
std::string name_of_port(const Api& api, const Handle& port, std::string fallback) {
  try {
    return api.text("ov_port_get_any_name", port.get());
  } catch (const Error&) {
    return fallback;
  }
}

/// Returns the place among the model's inputs of the one that goes by `name`, among others.
std::size_t place_of_input(const Api& api, void* model, const std::string& name,
                           std::size_t fallback) {
  const std::vector<InputSpec> inputs = describe_inputs(api, model);
  const auto found = std::ranges::find(inputs, name, &InputSpec::name);
  return found != inputs.end() ? static_cast<std::size_t>(found - inputs.begin()) : fallback;
}

}  // namespace

Handle read_model(const Api& api, void* core, const std::string& path) {
  return api.make("ov_model_free", "ov_core_read_model", core, path.c_str(),
                  static_cast<const char*>(nullptr));
}

std::vector<InputSpec> describe_inputs(const Api& api, void* model) {
  std::vector<InputSpec> inputs(api.get<std::size_t>("ov_model_inputs_size", model));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Handle port = api.make(free_port, "ov_model_const_input_by_index", model, i);
    InputSpec& input = inputs[i];
    input.name = name_of_port(api, port, fmt::format("input{}", i));
    input.dtype = api.type_of(api.get<int>("ov_port_get_element_type", port.get()));
    if (!input.dtype) reject("input '{}' has a type that infermeter cannot make", input.name);
    auto shape = api.get<PartialShape>("ov_port_get_partial_shape", port.get());
    const Handle owner = api.hold("ov_partial_shape_free", &shape);
    if (!shape.rank.is_fixed()) continue;
    auto& axes = input.axes.emplace();
    for (const Dimension& size : std::span(shape.sizes, static_cast<std::size_t>(shape.rank.least)))
      axes.push_back(size.is_fixed() ? Axis{size.least, true} : Axis{});
  }
  return inputs;
}

Request::Request(const Api& api, void* core, void* model, std::vector<Tensor> inputs)
    : api_(api), infer_(api.function<void*>("ov_infer_request_infer")), inputs_(std::move(inputs)) {
  // A model with fixed shapes runs faster than one that works them out in each call.
  std::vector<std::vector<Dimension>> sizes(inputs_.size());
  std::vector<PartialShape> shapes;
  std::vector<std::size_t> reshaped;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    for (const std::int64_t size : inputs_[i].info.shape) sizes[i].push_back({size, size});
    places_.push_back(place_of_input(api, model, inputs_[i].info.name, i));
    // The C API would take a scalar's shape for that of one open axis.
    if (sizes[i].empty()) continue;
    shapes.push_back({{std::ssize(sizes[i]), std::ssize(sizes[i])}, sizes[i].data()});
    reshaped.push_back(places_.back());
  }
  if (!shapes.empty())
    api.call("ov_model_reshape_by_port_indexes", model, reshaped.data(), shapes.data(),
             shapes.size());
  compiled_ = api.compile(core, model);
  request_ =
      api.make("ov_infer_request_free", "ov_compiled_model_create_infer_request", compiled_.get());
  move_inputs();
}

std::span<std::byte> Request::bytes_of(const Handle& tensor) const {
  const auto size = api_.get<std::size_t>("ov_tensor_get_byte_size", tensor.get());
  if (size == 0) return {};
  return {api_.get<std::byte*>("ov_tensor_data", tensor.get()), size};
}

std::vector<Tensor> Request::replace_inputs(std::vector<Tensor> inputs) {
  for (std::size_t i = 0; i < tensors_.size(); ++i)
    std::ranges::copy(inputs.at(i).data, bytes_of(tensors_[i]).begin());
  return std::exchange(inputs_, std::move(inputs));
}

void Request::move_inputs() {
  std::vector<Handle> fresh;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Handle& tensor = fresh.emplace_back(api_.make_tensor(inputs_[i].info));
    std::ranges::copy(inputs_[i].data, bytes_of(tensor).begin());
    api_.call("ov_infer_request_set_input_tensor_by_index", request_.get(), places_[i],
              tensor.get());
  }
  tensors_ = std::move(fresh);
}

std::vector<Tensor> Request::take_outputs() const {
  std::vector<Tensor> outputs;
  std::vector<std::span<std::byte>> written;
  const auto count = api_.get<std::size_t>("ov_compiled_model_outputs_size", compiled_.get());
  for (std::size_t i = 0; i < count; ++i) {
    const Handle port =
        api_.make(free_port, "ov_compiled_model_output_by_index", compiled_.get(), i);
    std::string name = name_of_port(api_, port, fmt::format("output{}", i));
    const Handle tensor = api_.make("ov_tensor_free", "ov_infer_request_get_output_tensor_by_index",
                                    request_.get(), i);
    const auto type = api_.type_of(api_.get<int>("ov_tensor_get_element_type", tensor.get()));
    if (!type) {
      outputs.push_back(Tensor::of_bytes(name, Content::unreadable, "a tensor of another type"));
      continue;
    }
    auto shape = api_.get<FullShape>("ov_tensor_get_shape", tensor.get());
    const Handle owner = api_.hold("ov_shape_free", &shape);
    const std::span<std::byte> values = bytes_of(tensor);
    outputs.push_back({{std::move(name), *type, {shape.sizes, shape.sizes + shape.rank}},
                       {values.begin(), values.end()}});
    const auto is_it = [&](const Handle& input) { return bytes_of(input).data() == values.data(); };
    if (std::ranges::none_of(tensors_, is_it)) written.push_back(values);
  }
  // Two outputs may share their memory, so none is poisoned before all are read.
  for (const std::span<std::byte> values : written) std::ranges::fill(values, std::byte{0xFF});
  return outputs;
}

std::string Request::property(const char* name) const {
  return api_.text("ov_compiled_model_get_property", compiled_.get(), name);
}

std::vector<Node> Request::nodes() const {
  auto profiles = api_.get<NodeProfiles>("ov_infer_request_get_profiling_info", request_.get());
  const Handle owner = api_.hold("ov_profiling_info_list_free", &profiles);
  std::vector<Node> nodes;
  for (const NodeProfile& one : std::span(profiles.nodes, profiles.count)) {
    nodes.push_back(
        {one.name, one.type, one.implementation, std::chrono::microseconds(one.microseconds)});
  }
  return nodes;
}

}  // namespace infermeter::openvino
