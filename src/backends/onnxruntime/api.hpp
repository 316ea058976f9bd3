#pragma once

#include <memory>
#include <string>

#include <onnxruntime_c_api.h>

namespace infermeter::ort {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// This is the C API of the user's own copy of ONNX Runtime.
class Api {
 public:
  explicit Api(const std::string& library);

  const OrtApi* operator->() const { return api_; }
  [[nodiscard]] const std::string& version() const { return version_; }
  /// Says whether the functions that version 1.`minor` added may be called.
  [[nodiscard]] bool has(int minor) const { return minor_ >= minor; }

  /// Fails with the status's message, unless it is null, which means success.
  void check(OrtStatus* status) const {
    if (status != nullptr) throw_status(status);
  }

  /// Calls a function that returns its result through its last parameter.
  template <class T, class Function, class... Args>
  [[nodiscard]] T get(Function* function, Args... args) const {
    T value{};
    check(function(args..., &value));
    return value;
  }

  /// Does the same for a result that must be released.
  template <class T, class Function, class... Args>
  [[nodiscard]] Owned<T> make(void (*release)(T*), Function* function, Args... args) const {
    return {get<T*>(function, args...), release};
  }

  /// Does the same for text that the runtime allocates.
  template <class Function, class... Args>
  [[nodiscard]] std::string text(Function* function, Args... args) const {
    auto* allocator = get<OrtAllocator*>(api_->GetAllocatorWithDefaultOptions);
    auto* allocated = get<char*>(function, args..., allocator);
    std::string copy = allocated;
    allocator->Free(allocator, allocated);
    return copy;
  }

 private:
  [[noreturn]] void throw_status(OrtStatus* status) const;

  const OrtApi* api_ = nullptr;
  std::string version_;
  int minor_ = 0;
};

}  // namespace infermeter::ort
