// Prints the nanoseconds that the timed loop reads for a native call that does nothing.
#include <fmt/core.h>

#include "measure/timed_loop.hpp"
#include "stats/distribution.hpp"

namespace infermeter {
namespace {

class Nothing final : public Backend {
 public:
  void use_gpu(Gpu& /*gpu*/) override {}
  ModelInfo load() override { return {}; }
  void unbind() override {}
  void bind(Workload /*workload*/) override {}
  void call() override {}
  BackendStatus status() override { return {}; }
};

double nanoseconds_a_call() {
  Nothing nothing;
  Backend* volatile backend = &nothing;  // keeps the call virtual, as it is in a worker
  const TurnRequest request{Probe::clock, 100, 2000};
  std::vector<double> means(1000);
  for (double& mean : means) {
    mean = (TimedLoop(*backend, nullptr, Timing::compute).run(request, nullptr).elapsed /
            request.calls)
               .count();
  }
  return median_of(means) * 1e9;
}

}  // namespace
}  // namespace infermeter

int main() { fmt::print("{:.1f}\n", infermeter::nanoseconds_a_call()); }
