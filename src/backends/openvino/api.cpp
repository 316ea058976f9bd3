#include "backends/openvino/api.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter::openvino {
namespace {

/// These are OpenVINO's element types, in its order from 2024.6 on.
constexpr std::array<std::optional<DType>, 19> element_types{
    DType::boolean, DType::bf16,   DType::fp16,   DType::fp32,  DType::fp64,
    std::nullopt,   DType::int8,   DType::int16,  DType::int32, DType::int64,
    std::nullopt,   std::nullopt,  std::nullopt,  std::nullopt, std::nullopt,
    DType::uint8,   DType::uint16, DType::uint32, DType::uint64};

}  // namespace

Api::Api(const std::string& library) : library_(library) {
  if (version() < "2024.6") reject("OpenVINO {} is too old; 2024.6 is needed", version());
  // Earlier releases have one more type in front, which makes our code for fp32 theirs for fp16.
  const Handle probe = make_tensor({"", DType::fp32, {1}});
  if (get<std::size_t>("ov_tensor_get_byte_size", probe.get()) != sizeof(float)) ++code_of_boolean_;
}

void Api::check(int status) const {
  if (status == 0) return;
  const Handle last(library_.get<void*()>("ov_get_last_err_msg")(),
                    library_.get<void(void*)>("ov_free"));
  std::vector<std::string> lines = split(last ? static_cast<const char*>(last.get()) : "", '\n');
  // These lines only say where in OpenVINO's source the error has passed.
  std::erase_if(lines,
                [](auto& line) { return line.empty() || line.starts_with("Exception from"); });
  const std::string message = lines.empty() ? fmt::format("status {}", status) : join(lines, " ");
  const bool lacks_memory =
      contains(message, "bad_alloc") || contains(message, "Failed to allocate");
  fail(lacks_memory ? Cause::memory : Cause::runtime, "OpenVINO: {}", message.substr(0, 1000));
}

void Api::set_property(void* core, const std::string& name, const std::string& value) const {
  check(library_.get<int(void*, const char*, ...)>("ov_core_set_property")(
      core, "CPU", name.c_str(), value.c_str(), nullptr));
}

Handle Api::compile(void* core, void* model) const {
  void* compiled = nullptr;
  check(library_.get<int(void*, void*, const char*, std::size_t, void**, ...)>(
      "ov_core_compile_model")(core, model, "CPU", 0, &compiled));
  return hold("ov_compiled_model_free", compiled);
}

Handle Api::make_tensor(const TensorInfo& info) const {
  const auto place = std::ranges::find(element_types, info.dtype) - element_types.begin();
  if (place == std::ssize(element_types))
    reject("input '{}' is {}, which OpenVINO cannot be given", info.name, name_of(info.dtype));
  return make("ov_tensor_free", "ov_tensor_create", code_of_boolean_ + static_cast<int>(place),
              FullShape{std::ssize(info.shape), info.shape.data()});
}

std::optional<DType> Api::type_of(int code) const {
  const auto place = static_cast<std::size_t>(code - code_of_boolean_);
  return place < element_types.size() ? element_types.at(place) : std::nullopt;
}

std::string Api::version() const {
  auto texts = get<std::array<const char*, 2>>("ov_get_openvino_version");
  const Handle owner = hold("ov_version_free", &texts);
  return split(texts[0], '-').at(0);
}

}  // namespace infermeter::openvino
