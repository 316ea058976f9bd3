#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace infermeter {

/// Says why something could not be measured. It decides the exit status, and whether to retry.
enum class Cause : std::uint8_t { input, runtime, memory, timeout, crash };
constexpr auto spellings(Cause /*tag*/) {
  return std::array{"input", "runtime", "memory", "timeout", "crash"};
}

/// What the user gave that an error is about. A suite finds the line of a mistake by it.
struct Culprit {
  std::string flag;
  std::string value;  ///< This is a flag's value or a part of one, such as a key or a path.
};

/// A failure whose message is written for the user.
class Error : public std::runtime_error {
 public:
  Error(Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }
  /// Returns null if the error is about no one flag or value.
  [[nodiscard]] const Culprit* culprit() const { return culprit_.get(); }
  /// Names the culprit, unless code that was closer to the fault has named one.
  void blame(const Culprit& culprit) {
    if (!culprit_) culprit_ = std::make_shared<Culprit>(culprit);
  }

 private:
  Cause cause_;
  std::shared_ptr<const Culprit> culprit_;  // It is shared so that copying an error cannot throw.
};

[[nodiscard]] inline Cause cause_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? ours->cause() : Cause::runtime;
}

/// This is thrown at the next safe point after Ctrl-C.
class Interrupted : public std::exception {};

template <class... Args>
[[noreturn]] void fail(Cause cause, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(cause, fmt::format(message, std::forward<Args>(args)...));
}

/// Refuses something that the user typed or supplied.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  fail(Cause::input, message, std::forward<Args>(args)...);
}

/// Returns `step()`, and blames `culprit` for the errors that it throws.
template <class Step>
auto blaming(const Culprit& culprit, Step step) {
  try {
    return step();
  } catch (Error& error) {
    error.blame(culprit);
    throw;
  }
}

/// Refuses as `reject` does, and blames `culprit`.
template <class... Args>
[[noreturn]] void reject_at(const Culprit& culprit, fmt::format_string<Args...> message,
                            Args&&... args) {
  Error error(Cause::input, fmt::format(message, std::forward<Args>(args)...));
  error.blame(culprit);
  throw Error(error);
}

/// Refuses `text` as the value of the flag or key `what`: "--batch: 'x' is not a number".
[[noreturn]] inline void reject_value(std::string_view what, std::string_view text,
                                      std::string_view problem) {
  reject_at({std::string(what), std::string(text)}, "{}: '{}' {}", what, text, problem);
}

}  // namespace infermeter
