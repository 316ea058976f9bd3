#include "cli/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>

#include "report/render/terminal.hpp"
#include "report/render/terminal_text.hpp"
#include "sys/variables.hpp"

namespace infermeter {
namespace {

std::size_t width_of(int descriptor) {
  winsize size{};
  const bool known = ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return known ? std::clamp<std::size_t>(size.ws_col, 40, 140) : default_width;
}

std::atomic<int> first_output_failure{0};

bool print(std::FILE* stream, std::string_view text) {
  return text.empty() || (std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
                          std::fflush(stream) == 0);
}

bool can_redraw() { return ::isatty(STDERR_FILENO) == 1 && variable("TERM") != "dumb"; }

}  // namespace

std::size_t output_width() { return width_of(STDOUT_FILENO); }
bool output_is_terminal() { return ::isatty(STDOUT_FILENO) == 1; }

void print_out(std::string_view text) {
  // A failure is only noted, since it is no reason to lose the files that are yet to be saved.
  if (!print(stdout, text) && errno != EPIPE && first_output_failure == 0)
    first_output_failure = errno;
}

int output_failure() { return first_output_failure; }
void print_err(std::string_view text) { print(stderr, text); }

ProgressBar::ProgressBar(bool wanted) : enabled_(wanted && can_redraw()) {}

void ProgressBar::update(const std::string& activity, std::optional<double> done) {
  if (activity != activity_) drawn_ = {};
  activity_ = activity;
  done_ = std::clamp(done.value_or(done_), done_, 1.0);
  refresh();
}

void ProgressBar::refresh() {
  const auto now = Clock::now();
  if (!enabled_ || now - drawn_ < std::chrono::milliseconds(250)) return;
  drawn_ = now;
  constexpr std::size_t cells = 20;
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(now - start_).count();
  const std::string line = fmt::format(
      "[{:<{}}] {:3.0f}% {}:{:02} {}", std::string(static_cast<std::size_t>(done_ * cells), '#'),
      cells, 100 * done_, seconds / 60, seconds % 60, printable(activity_));
  print_err("\r" + ellipsize(line, width_of(STDERR_FILENO) - 1) + "\x1b[K");
  visible_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(visible_, false)) print_err("\r\x1b[K");
}

}  // namespace infermeter
