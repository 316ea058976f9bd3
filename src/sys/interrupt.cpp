#include "sys/interrupt.hpp"

#include <atomic>
#include <csignal>

#include "base/error.hpp"

namespace infermeter {
namespace {

std::atomic<bool> pending{false};
std::atomic<bool> interrupt_held{false};

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { pending = true; };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  struct sigaction hangup{};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN)
    ::sigaction(SIGHUP, &action, nullptr);  // nohup's choice is respected.
  // A reader that goes away, such as `head`, must not end the program before its results are saved.
  std::signal(SIGPIPE, SIG_IGN);
}

void survive_file_size_limit() { std::signal(SIGXFSZ, SIG_IGN); }

void hold_interrupt(bool held) { interrupt_held = held; }

bool interrupt_pending() { return pending || interrupt_held; }

void throw_if_interrupted() {
  if (interrupt_pending()) throw Interrupted();
}

}  // namespace infermeter
