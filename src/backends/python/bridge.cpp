#include "backends/python/bridge.hpp"

#include <array>
#include <tuple>

namespace infermeter::python {

Bridge::Bridge(const std::string& module, const BackendSpec& spec) {
  if (!module_) {
    api_.print_error();
    fail(Cause::runtime, "cannot import infermeter's Python adapters; see --verbose");
  }
  ask("start", module, spec);
}

Reference Bridge::timed_callable() const {
  return own(api_.call_method(module_.get(), "timed_callable", nullptr));
}

void Bridge::hand_over(Reference result) const {
  std::ignore = own(api_.call_method(module_.get(), "keep", "(O)", result.get()));
}

Json Bridge::send(const char* method, const Json& arguments) const {
  return parse(
      own(api_.call_method(module_.get(), "handle", "ss", method, to_text(arguments).c_str())));
}

Json Bridge::parse(const Reference& text) const {
  return parse_trusted_json(api_.utf8(text.get(), nullptr));
}

void Bridge::throw_python_error() const {
  Object* type = nullptr;
  Object* value = nullptr;
  Object* traceback = nullptr;
  api_.fetch_error(&type, &value, &traceback);
  api_.normalize_error(&type, &value, &traceback);
  const std::array<Reference, 3> owners{
      {{type, api_.release}, {value, api_.release}, {traceback, api_.release}}};
  if (traceback != nullptr) api_.set_traceback(value, traceback);
  const Reference text(api_.call_method(module_.get(), "explain", "(O)", value), api_.release);
  if (!text) fail(Cause::runtime, "Python raised an exception that cannot be described");
  const Json failure = parse(text);
  throw Error(parse_name<Cause>(failure.at("cause").get<std::string>(), "cause"),
              failure.at("message"));
}

}  // namespace infermeter::python
