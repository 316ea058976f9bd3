#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/uncopyable.hpp"

namespace infermeter {

/// Returns the terminal's width, or 100 in a pipe.
[[nodiscard]] std::size_t output_width();
[[nodiscard]] bool output_is_terminal();
void print_out(std::string_view text);
void print_err(std::string_view text);
/// Returns the errno of the first write to standard output that failed, or zero. A closed pipe is
/// the reader's choice, and no failure.
[[nodiscard]] int output_failure();

/// Redraws one line of standard error in place. It stays silent unless that is a terminal.
class ProgressBar : Uncopyable {
 public:
  explicit ProgressBar(bool wanted);
  ~ProgressBar() { clear(); }

  void update(const std::string& activity, std::optional<double> done);
  /// Redraws, at most a few times a second, since the terminal competes with what is measured.
  void refresh();
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_;
  bool visible_ = false;
  std::string activity_;
  double done_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace infermeter
