#include "backends/onnxruntime/outputs.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "backends/onnxruntime/model_file.hpp"

namespace infermeter::ort {
namespace {

struct TensorType {
  ONNXTensorElementDataType element;
  Shape shape;
};

TensorType tensor_type_of(const Api& api, const OrtValue* value) {
  const auto info = api.make(api->ReleaseTensorTypeAndShapeInfo, api->GetTensorTypeAndShape, value);
  Shape shape(api.get<std::size_t>(api->GetDimensionsCount, info.get()));
  api.check(api->GetDimensions(info.get(), shape.data(), shape.size()));
  return {api.get<ONNXTensorElementDataType>(api->GetTensorElementType, info.get()),
          std::move(shape)};
}

/// Each string follows its length, and several follow their shape, as in `_adapters/outputs.py`.
std::string read_strings(const Api& api, const OrtValue* value, const Shape& shape) {
  const std::size_t count = TensorInfo{{}, {}, shape}.elements();
  std::string all = count > 1 ? format_shape(shape) + " " : "";
  for (std::size_t i = 0; i < count; ++i) {
    std::string one(api.get<std::size_t>(api->GetStringTensorElementLength, value, i), ' ');
    api.check(api->GetStringTensorElement(value, one.size(), i, one.data()));
    all += fmt::format("{}:{}", one.size(), one);
  }
  return all;
}

Tensor read_tensor_value(const Api& api, OrtValue* value, const std::string& name,
                         const Download& download) {
  const auto [element, shape] = tensor_type_of(api, value);
  if (element == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
    return Tensor::of_bytes(name, Content::text, read_strings(api, value, shape));
  const auto type = dtype_from_onnx(element);
  if (!type) return Tensor::of_bytes(name, Content::unreadable, describe_lacking_type(element));
  Tensor tensor = Tensor::zeros({name, *type, shape});
  const void* data = api.get<void*>(api->GetTensorMutableData, value);
  if (download) {
    download(tensor.data, data);
  } else {
    std::copy_n(static_cast<const std::byte*>(data), tensor.data.size(), tensor.data.begin());
  }
  return tensor;
}

void read_value(const Api& api, OrtValue* value, const std::string& name,
                const std::vector<std::string>& path, const Download& download,
                std::vector<Tensor>& outputs) {
  const auto add = [&](Tensor output) {
    // A plain output is known by its name alone.
    if (path.size() > 1) output.path = path;
    outputs.push_back(std::move(output));
  };
  if (value == nullptr || api.get<int>(api->HasValue, value) == 0)
    return add(Tensor::of_bytes(name, Content::text, ""));
  const auto kind = api.get<ONNXType>(api->GetValueType, value);
  if (kind == ONNX_TYPE_TENSOR) return add(read_tensor_value(api, value, name, download));
  if (kind != ONNX_TYPE_SEQUENCE && kind != ONNX_TYPE_MAP)
    return add(Tensor::of_bytes(name, Content::unreadable, "a sparse or opaque value"));
  // The runtime hands out a sequence's tensors with memcpy, which cannot read a GPU's memory.
  if (download)
    return add(Tensor::of_bytes(name, Content::unreadable, "a sequence or a map on the GPU"));

  const auto count = api.get<std::size_t>(api->GetValueCount, value);
  if (count == 0) return add(Tensor::of_bytes(name, Content::text, ""));
  auto* allocator = api.get<OrtAllocator*>(api->GetAllocatorWithDefaultOptions);
  for (std::size_t i = 0; i < count; ++i) {
    // A map comes as two tensors: its keys in order, and their values.
    const char* half = i == 0 ? "keys" : "values";
    const std::string step = kind == ONNX_TYPE_MAP ? half : std::to_string(i);
    std::vector<std::string> longer = path;
    longer.push_back("[" + step);
    const auto part =
        api.make(api->ReleaseValue, api->GetValue, value, static_cast<int>(i), allocator);
    read_value(api, part.get(), name + "." + step, longer, download, outputs);
  }
}

}  // namespace

std::optional<TensorInfo> describe(const Api& api, const OrtValue* value) {
  if (value == nullptr || api.get<int>(api->HasValue, value) == 0 ||
      api.get<int>(api->IsTensor, value) == 0) {
    return std::nullopt;
  }
  auto [element, shape] = tensor_type_of(api, value);
  const auto type = dtype_from_onnx(element);
  if (!type) return std::nullopt;
  return TensorInfo{{}, *type, std::move(shape)};
}

std::vector<Tensor> read_outputs(const Api& api, std::span<const std::string> names,
                                 std::span<OrtValue* const> values, const Download& download) {
  std::vector<Tensor> outputs;
  for (std::size_t i = 0; i < values.size(); ++i)
    read_value(api, values[i], names[i], {fmt::format("#{}", i)}, download, outputs);
  return outputs;
}

}  // namespace infermeter::ort
