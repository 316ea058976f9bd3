#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "backends/tensorrt/signature.hpp"
#include "device/gpu.hpp"

namespace infermeter::trt {

/// This says where one tensor lives, as the adapter is told.
struct Placed {
  std::string name;
  Shape shape;
  std::uintptr_t address = 0;
};

/// This is how the adapter's output allocator reaches the memory of one data-dependent output.
struct Growing {
  std::string name;
  std::uintptr_t reserve =
      0;  ///< This is a C function that takes a slot and a size, and returns an address or 0.
  std::uintptr_t slot = 0;
  std::uintptr_t elements =
      0;  ///< This is the address of an int64 that receives each call's count of elements.
};

/// This owns the memory of one case's inputs and outputs.
class Buffers {
 public:
  /// With `copies`, every tensor on the device has a twin in pinned memory.
  Buffers(Gpu& gpu, bool copies) : gpu_(gpu), copies_(copies) {}

  Placed add_input(const Port& port, Tensor values);
  Placed add_output(const Port& port, const Shape& shape);
  Growing add_growing_output(const Port& port);

  void copy_in();
  void copy_out();
  /// Puts the inputs back as they were added, in case the engine wrote to them.
  void restore_inputs();
  /// Exchanges the values of `inputs` with those of the inputs of the same names.
  void swap_inputs(std::vector<Tensor>& inputs);
  /// Gives the inputs on the device new memory, and returns where they are.
  [[nodiscard]] std::vector<Placed> move_inputs();
  [[nodiscard]] std::vector<std::string> changed_inputs();
  void poison_outputs();
  /// Returns the outputs of the last call, which must have finished, given their shapes. With
  /// copies, they are what `copy_out` delivered.
  [[nodiscard]] std::vector<Tensor> read_outputs(std::span<const Shape> shapes);

  [[nodiscard]] std::int64_t device_bytes() const;
  /// Throws what an output allocator met, since it cannot throw through TensorRT.
  void rethrow_allocation_failure() const;

 private:
  struct Slot {
    Buffers* owner;
    const Port* port;
    std::int64_t elements = 0;
    std::size_t capacity = 0;
    Buffer device;
    Buffer pinned;
    Bytes original;
    std::exception_ptr failure;

    [[nodiscard]] std::size_t bytes() const;
    [[nodiscard]] void* address() const { return port->on_host ? pinned.get() : device.get(); }
  };

  Slot& add(std::deque<Slot>& slots, const Port& port, const Shape& shape);
  void allocate(Slot& slot, std::size_t bytes);
  void fill(const Slot& input);
  static void* reserve(Slot* slot, std::uint64_t bytes) noexcept;

  Gpu& gpu_;
  bool copies_;
  // These are deques because the adapter holds the slots' addresses.
  std::deque<Slot> inputs_;
  std::deque<Slot> outputs_;
};

}  // namespace infermeter::trt
