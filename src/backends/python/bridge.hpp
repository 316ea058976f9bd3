#pragma once

#include <bit>
#include <string>

#include "backends/python/interpreter.hpp"
#include "measure/model_fields.hpp"

namespace infermeter::python {

/// Both sides are in one process, so data travels as its address and size.
struct Addresses final : Attachments {
  Json attach(std::span<const std::byte> data) override {
    return Json::array({std::bit_cast<std::uintptr_t>(data.data()), data.size()});
  }
  Bytes detach(const Json& reference) override {
    const auto* first = std::bit_cast<const std::byte*>(reference.at(0).get<std::uintptr_t>());
    return {first, first + reference.at(1).get<std::size_t>()};
  }
};

/// This is the C++ end of `_adapters/bridge.py`, which calls the methods of one adapter. Python's
/// exceptions arrive as `Error`s.
class Bridge {
 public:
  /// Makes the class `Adapter` of `module`. It needs a worker that Python started.
  Bridge(const std::string& module, const BackendSpec& spec);

  /// Calls `method` with `arguments`, and returns its result.
  template <class Result = Json, class... Arguments>
  Result ask(const char* method, const Arguments&... arguments) {
    Result result{};
    from_document(send(method, Json::array({to_document(arguments, &addresses_)...})), result,
                  &addresses_);
    return result;
  }

  /// Returns the adapter's attribute `call`.
  [[nodiscard]] Reference timed_callable() const;
  /// Calls `callable` at no more cost than Python's own.
  Reference call(const Reference& callable) const { return own(api_.call(callable.get())); }
  /// Makes `result` the adapter's attribute `kept`.
  void hand_over(Reference result) const;
  [[nodiscard]] bool is_true(const Reference& value) const {
    return api_.is_true(value.get()) == 1;
  }

 private:
  Json send(const char* method, const Json& arguments) const;
  [[nodiscard]] Reference own(Object* object) const {
    if (object == nullptr) throw_python_error();
    return {object, api_.release};
  }
  [[nodiscard]] Json parse(const Reference& text) const;
  [[noreturn]] void throw_python_error() const;

  Api api_;
  Reference module_{api_.import_module("infermeter._adapters.bridge"), api_.release};
  Addresses addresses_;
};

}  // namespace infermeter::python
