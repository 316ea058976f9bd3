#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/format.h>

namespace infermeter {

/// Why something could not be measured. It decides the exit status and whether a retry can help.
enum class Cause : std::uint8_t { input, runtime, memory, timeout, crash };
constexpr auto spellings(Cause /*tag*/) {
  return std::array{"input", "runtime", "memory", "timeout", "crash"};
}

/// A failure whose message is written for the user.
class Error : public std::runtime_error {
 public:
  Error(Cause cause, const std::string& message) : std::runtime_error(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

/// Thrown at the next safe point after Ctrl-C.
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

}  // namespace infermeter
