#include "backends/tensorrt/buffers.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.hpp"

namespace infermeter::trt {

std::size_t Buffers::Slot::bytes() const {
  const auto size = static_cast<std::size_t>(((elements * bits_of(port->dtype)) + 7) / 8);
  if (elements < 0 || size > capacity) {
    fail(Cause::runtime, "TensorRT gave output '{}' no shape that fits its memory", port->name);
  }
  return size;
}

// CUDA aligns every allocation to the 256 bytes that TensorRT asks for.
void Buffers::allocate(Slot& slot, std::size_t bytes) {
  slot.capacity = 0;
  slot.device.reset();
  slot.pinned.reset();
  if (!slot.port->on_host) slot.device = gpu_.allocate(bytes);
  if (slot.port->on_host || copies_) slot.pinned = gpu_.allocate_pinned(bytes);
  slot.capacity = bytes;
}

Buffers::Slot& Buffers::add(std::deque<Slot>& slots, const Port& port, const Shape& shape) {
  const TensorInfo info{port.name, port.dtype, shape};
  Slot& slot = slots.emplace_back(Slot{this, &port, static_cast<std::int64_t>(info.elements())});
  allocate(slot, static_cast<std::size_t>(info.bytes()));
  return slot;
}

void Buffers::fill(const Slot& input) {
  if (input.pinned) std::ranges::copy(input.original, static_cast<std::byte*>(input.pinned.get()));
  if (input.device) gpu_.copy(input.device.get(), input.original.data(), input.original.size());
  gpu_.synchronize();
}

Placed Buffers::add_input(const Port& port, Tensor values) {
  if (values.info.dtype != port.dtype) {
    reject("input '{}' is {}, not {}", port.name, name_of(port.dtype), name_of(values.info.dtype));
  }
  Slot& slot = add(inputs_, port, values.info.shape);
  slot.original = std::move(values.data);
  fill(slot);
  return {port.name, values.info.shape, std::bit_cast<std::uintptr_t>(slot.address())};
}

Placed Buffers::add_output(const Port& port, const Shape& shape) {
  return {port.name, shape, std::bit_cast<std::uintptr_t>(add(outputs_, port, shape).address())};
}

Growing Buffers::add_growing_output(const Port& port) {
  Slot& slot = outputs_.emplace_back(Slot{this, &port, -1});
  return {port.name, std::bit_cast<std::uintptr_t>(&reserve), std::bit_cast<std::uintptr_t>(&slot),
          std::bit_cast<std::uintptr_t>(&slot.elements)};
}

void* Buffers::reserve(Slot* slot, std::uint64_t bytes) noexcept {
  try {
    if (bytes > slot->capacity || slot->address() == nullptr) {
      slot->owner->gpu_.synchronize();  // An earlier call may still be using what is freed.
      slot->owner->allocate(*slot, bytes);
    }
    return slot->address();
  } catch (...) {
    slot->failure = std::current_exception();
    return nullptr;
  }
}

void Buffers::rethrow_allocation_failure() const {
  for (const Slot& output : outputs_) {
    if (output.failure) std::rethrow_exception(output.failure);
  }
}

void Buffers::copy_in() {
  for (const Slot& input : inputs_) {
    if (input.device) gpu_.copy(input.device.get(), input.pinned.get(), input.bytes());
  }
}

void Buffers::copy_out() {
  for (const Slot& output : outputs_) {
    if (output.device) gpu_.copy(output.pinned.get(), output.device.get(), output.bytes());
  }
}

void Buffers::restore_inputs() {
  for (const Slot& input : inputs_) fill(input);
}

void Buffers::swap_inputs(std::vector<Tensor>& inputs) {
  for (Slot& slot : inputs_) {
    Bytes& values = inputs[place_of(*slot.port, inputs)].data;
    if (slot.port->holds_shape && values != slot.original) {
      reject("input '{}' holds a shape, so it must be the same in every row", slot.port->name);
    }
    std::swap(values, slot.original);
    fill(slot);
  }
}

std::vector<Placed> Buffers::move_inputs() {
  std::vector<Placed> moved;
  for (Slot& slot : inputs_) {
    if (!slot.device) continue;
    slot.device = gpu_.allocate(slot.capacity);
    fill(slot);
    moved.push_back({slot.port->name, {}, std::bit_cast<std::uintptr_t>(slot.address())});
  }
  return moved;
}

std::vector<std::string> Buffers::changed_inputs() {
  std::vector<std::string> names;
  for (const Slot& slot : inputs_) {
    if (!slot.device) continue;
    Bytes held(slot.original.size());
    gpu_.copy(held.data(), slot.device.get(), held.size());
    gpu_.synchronize();
    if (held != slot.original) names.push_back(slot.port->name);
  }
  return names;
}

void Buffers::poison_outputs() {
  for (const Slot& slot : outputs_) {
    if (slot.device) gpu_.fill(slot.device.get(), 0xFF, slot.capacity);
    if (slot.pinned) std::memset(slot.pinned.get(), 0xFF, slot.capacity);
  }
}

std::vector<Tensor> Buffers::read_outputs(std::span<const Shape> shapes) {
  std::vector<Tensor> tensors;
  for (const Slot& output : outputs_) {
    const std::size_t size = output.bytes();
    const Shape& shape = shapes[tensors.size()];
    Bytes& data =
        tensors.emplace_back(Tensor::zeros({output.port->name, output.port->dtype, shape})).data;
    if (output.pinned) {
      std::copy_n(static_cast<const std::byte*>(output.pinned.get()), size, data.begin());
    } else {
      gpu_.copy(data.data(), output.device.get(), size);
      gpu_.synchronize();
    }
  }
  return tensors;
}

std::int64_t Buffers::device_bytes() const {
  std::size_t total = 0;
  for (const auto* slots : {&inputs_, &outputs_}) {
    for (const Slot& slot : *slots) total += slot.device ? slot.capacity : 0;
  }
  return static_cast<std::int64_t>(total);
}

}  // namespace infermeter::trt
