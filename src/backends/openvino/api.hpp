#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/tensor.hpp"
#include "sys/library.hpp"

// The library is loaded at run time, so that a build needs none of OpenVINO's headers. These
// structures have the layout of those in its C API.
namespace infermeter::openvino {

/// This owns one of OpenVINO's objects, such as a model or a tensor.
using Handle = std::unique_ptr<void, void (*)(void*)>;

/// A size that is open has a `least` and a `most` that differ, or that are both -1.
struct Dimension {
  std::int64_t least = 0;
  std::int64_t most = 0;

  [[nodiscard]] bool is_fixed() const { return least == most && least >= 0; }
};
struct PartialShape {
  Dimension rank;
  Dimension* sizes = nullptr;
};
struct FullShape {
  std::int64_t rank = 0;
  const std::int64_t* sizes = nullptr;
};
struct NodeProfile {
  int status;
  std::int64_t microseconds;  ///< This is the average over all calls so far.
  std::int64_t cpu_microseconds;
  const char* name;
  const char* implementation;
  const char* type;
};
struct NodeProfiles {
  NodeProfile* nodes = nullptr;
  std::size_t count = 0;
};

class Api {
 public:
  explicit Api(const std::string& library);

  /// Returns a function whose parameters have just the types of `Arguments`.
  template <class... Arguments>
  [[nodiscard]] auto* function(const char* name) const {
    return library_.get<int(Arguments...)>(name);
  }
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    check(function<Arguments...>(name)(arguments...));
  }
  /// Calls a function that puts its result in its last parameter.
  template <class Value, class... Arguments>
  [[nodiscard]] Value get(const char* name, Arguments... arguments) const {
    Value value{};
    call(name, arguments..., &value);
    return value;
  }
  template <class... Arguments>
  [[nodiscard]] Handle make(const char* release, const char* name, Arguments... arguments) const {
    return {get<void*>(name, arguments...), library_.get<void(void*)>(release)};
  }
  template <class... Arguments>
  [[nodiscard]] std::string text(const char* name, Arguments... arguments) const {
    const Handle owner = make("ov_free", name, arguments...);
    return static_cast<const char*>(owner.get());
  }
  /// Has the function `release` free what a structure points to, at the end of the scope.
  [[nodiscard]] Handle hold(const char* release, void* structure) const {
    return {structure, library_.get<void(void*)>(release)};
  }
  /// Throws the library's last message unless `status` is success.
  void check(int status) const;

  void set_property(void* core, const std::string& name, const std::string& value) const;
  [[nodiscard]] Handle compile(void* core, void* model) const;
  [[nodiscard]] Handle make_tensor(const TensorInfo& info) const;
  [[nodiscard]] std::optional<DType> type_of(int code) const;
  [[nodiscard]] std::string version() const;

 private:
  SharedLibrary library_;
  int code_of_boolean_ = 1;  ///< The other types follow it in one order.
};

}  // namespace infermeter::openvino
