// This header makes a C++ or CUDA function into a contender of `infermeter run`:
//
//   INFERMETER_KERNEL(twice)(const infermeter::Call& call) {
//     const float* x = call.input(0).as<float>();
//     float* y = call.output(0).as<float>();
//     for (std::int64_t i = 0; i < call.input(0).size(); ++i) y[i] = 2 * x[i];
//   }
//
// It needs C++17, and nothing to link with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming,performance-enum-size): this part is a C interface
// Only these plain structures pass between infermeter and a library, so any compiler may build one.
// A later release may add fields at their ends, and changes none.
extern "C" {

/// A tensor is dense and row-major. Its data is aligned to 256 bytes.
struct infermeter_tensor {
  void* data;
  const std::int64_t* shape;
  std::int32_t rank;
  std::int32_t type;  ///< This is ONNX's number for the type, as `infermeter::Type` lists them.
};

struct infermeter_call {
  const infermeter_tensor* inputs;
  const infermeter_tensor* outputs;
  std::int32_t input_count;
  std::int32_t output_count;
  void* stream;
  void* workspace;
  void* state;
};

struct infermeter_setup {
  infermeter_call call;  ///< Its tensors have no data yet. The set-up may fill in `state`.
  void (*release_state)(void* state);
  void (*add_output)(infermeter_setup* self, const infermeter_tensor* output);
  void* owner;
  std::uint64_t workspace_bytes;
  double bytes;
  double flops;
};
}

namespace infermeter {
// infermeter has classes of the same names, with which these must not be mixed up when linking.
inline namespace kernel_v1 {

enum class Type : std::int32_t {
  fp32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  fp16 = 10,
  fp64 = 11,
  uint32 = 12,
  uint64 = 13,
  bf16 = 16,
};
// NOLINTEND(readability-identifier-naming,performance-enum-size)

/// A view refers to a tensor that infermeter owns. In CUDA code, its data is on the GPU.
class TensorView {
 public:
  explicit TensorView(const infermeter_tensor& tensor) : tensor_(tensor) {}

  [[nodiscard]] Type type() const { return static_cast<Type>(tensor_.type); }
  [[nodiscard]] int rank() const { return tensor_.rank; }

  /// Returns the size of an axis. -1 is the last.
  [[nodiscard]] std::int64_t shape(int axis) const {
    if (axis < -rank() || axis >= rank())
      throw std::out_of_range("a tensor with " + std::to_string(rank()) + " axes has no axis " +
                              std::to_string(axis));
    return tensor_.shape[axis < 0 ? rank() + axis : axis];
  }

  /// Returns the number of elements.
  [[nodiscard]] std::int64_t size() const {
    std::int64_t count = 1;
    for (int axis = 0; axis < rank(); ++axis) count *= tensor_.shape[axis];
    return count;
  }

  /// Returns the data, and refuses a built-in type that the tensor does not hold. Other types, such
  /// as `__half` and `float4`, are taken on trust.
  template <class T>
  [[nodiscard]] T* as() const {
    if (!holds<std::remove_cv_t<T>>())
      throw std::invalid_argument(
          "as<T>() names another type than the tensor has; give the type, as in --shape 8x8:fp16");
    return static_cast<T*>(tensor_.data);
  }

 private:
  template <class T>
  [[nodiscard]] bool holds() const {
    const auto is = [&](Type one, Type other) { return type() == one || type() == other; };
    if constexpr (std::is_floating_point_v<T>) {
      return type() == (sizeof(T) == 4 ? Type::fp32 : Type::fp64);
    } else if constexpr (std::is_integral_v<T>) {
      if constexpr (sizeof(T) == 8) return is(Type::int64, Type::uint64);
      if constexpr (sizeof(T) == 4) return is(Type::int32, Type::uint32);
      // Sixteen bits may stand for a half-precision number, and bytes for anything.
      return sizeof(T) == 1 || is(Type::int16, Type::uint16) || is(Type::fp16, Type::bf16);
    } else {
      return true;
    }
  }

  infermeter_tensor tensor_;
};

/// A kernel gets this on every call. It must write all of each output.
class Call {
 public:
  explicit Call(const infermeter_call& call) : call_(call) {}

  [[nodiscard]] int inputs() const { return call_.input_count; }
  [[nodiscard]] int outputs() const { return call_.output_count; }
  [[nodiscard]] TensorView input(int index) const {
    return pick(call_.inputs, inputs(), index, "input ", "; give a --shape for each");
  }
  [[nodiscard]] TensorView output(int index) const {
    return pick(call_.outputs, outputs(), index, "output ", "; declare it in INFERMETER_SETUP");
  }

  /// Returns the stream on which to queue work. The call need not wait for it.
#ifdef __CUDACC__
  [[nodiscard]] cudaStream_t stream() const { return static_cast<cudaStream_t>(call_.stream); }
#else
  [[nodiscard]] void* stream() const { return call_.stream; }
#endif

  /// Returns the memory that `Setup::workspace` has asked for, which lies where the tensors do.
  template <class T = void>
  [[nodiscard]] T* workspace() const {
    return static_cast<T*>(call_.workspace);
  }

  /// Returns the object that `Setup::make_state` has made.
  template <class T>
  [[nodiscard]] T& state() const {
    if (call_.state == nullptr) throw std::logic_error("INFERMETER_SETUP has made no state");
    return *static_cast<T*>(call_.state);
  }

 private:
  static TensorView pick(const infermeter_tensor* tensors, int count, int index, const char* what,
                         const char* advice) {
    if (index < 0 || index >= count)
      throw std::out_of_range(std::string("there is no ") + what + std::to_string(index) + advice);
    return TensorView(tensors[index]);
  }

  const infermeter_call& call_;
};

/// A set-up runs once for each case, untimed. It sees the tensors' shapes and types but no data.
class Setup : public Call {
 public:
  explicit Setup(infermeter_setup& setup) : Call(setup.call), setup_(setup) {}

  /// Declares the next output. A kernel that declares none gets those of the baseline.
  void add_output(Type type, std::initializer_list<std::int64_t> shape) {
    const infermeter_tensor output{nullptr, shape.begin(), static_cast<std::int32_t>(shape.size()),
                                   static_cast<std::int32_t>(type)};
    setup_.add_output(&setup_, &output);
  }

  /// These two declare the work of one call, from which its rate and its share of the ceiling come.
  template <class Number>
  void bytes(Number moved) {
    setup_.bytes = static_cast<double>(moved);
  }
  template <class Number>
  void flops(Number operations) {
    setup_.flops = static_cast<double>(operations);
  }

  /// Asks for scratch memory.
  void workspace(std::size_t size) { setup_.workspace_bytes = size; }

  /// Makes an object, such as a library's handle, that lives until the case ends.
  template <class T, class... Arguments>
  T& make_state(Arguments&&... arguments) {
    if (setup_.call.state != nullptr) throw std::logic_error("a set-up makes only one state");
    T* made = new T(std::forward<Arguments>(arguments)...);
    setup_.call.state = made;
    setup_.release_state = [](void* held) { delete static_cast<T*>(held); };
    return *made;
  }

 private:
  infermeter_setup& setup_;
};

/// Runs `body`, and returns why it failed, or null. No exception may cross the C interface.
template <class Body>
const char* run_guarded(Body body) noexcept {
  static std::string message;
  try {
    body();
#ifdef __CUDACC__
    // A launch that is refused, as one with too many threads is, says so only here.
    if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess)
      return cudaGetErrorString(error);
#endif
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  } catch (...) {
    return "it threw something that is no std::exception";
  }
}

}  // namespace kernel_v1
}  // namespace infermeter

#define INFERMETER_KERNEL_EXPORT extern "C" __attribute__((visibility("default")))

// The name of the exported function tells where the tensors must lie. Host code that calls CUDA's
// libraries, and is not compiled by nvcc, defines INFERMETER_ON_GPU before it includes this file.
#if defined(__CUDACC__) || defined(INFERMETER_ON_GPU)
#define INFERMETER_KERNEL_SYMBOL(name) infermeter_cuda_##name
#else
#define INFERMETER_KERNEL_SYMBOL(name) infermeter_cpp_##name
#endif

/// Starts the definition of the kernel `name`, which goes on with `(const infermeter::Call& call)`.
#define INFERMETER_KERNEL(name)                                                               \
  static void infermeter_body_##name(const infermeter::Call&);                                \
  INFERMETER_KERNEL_EXPORT const char* INFERMETER_KERNEL_SYMBOL(name)(                        \
      const infermeter_call* call) {                                                          \
    return infermeter::run_guarded([&] { infermeter_body_##name(infermeter::Call(*call)); }); \
  }                                                                                           \
  static void infermeter_body_##name

/// Starts the definition of its set-up, which goes on with `(infermeter::Setup& setup)`.
#define INFERMETER_SETUP(name)                                                            \
  static void infermeter_setup_body_##name(infermeter::Setup&);                           \
  INFERMETER_KERNEL_EXPORT const char* infermeter_setup_##name(infermeter_setup* plain) { \
    infermeter::Setup setup(*plain);                                                      \
    return infermeter::run_guarded([&] { infermeter_setup_body_##name(setup); });         \
  }                                                                                       \
  static void infermeter_setup_body_##name
