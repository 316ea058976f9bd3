#include "measure/timed_loop.hpp"

#include "support.hpp"

namespace infermeter {
namespace {

struct FakeClock {
  using time_point = std::chrono::steady_clock::time_point;
  static inline time_point current;
  static time_point now() { return current; }
};

/// Launching takes the host 10 µs, and the work then takes the GPU 100 µs.
class FakeGpu final : public Gpu, public Backend {
 public:
  void call() override {
    FakeClock::current += 10us;
    idle_at_ = queue_end() + 100us;
  }
  void synchronize() override { FakeClock::current = queue_end(); }
  void mark_start() override { start_ = queue_end(); }
  void mark_end() override { end_ = queue_end(); }
  Seconds marked_time() override { return end_ - start_; }

  [[nodiscard]] int ordinal() const override { return 0; }
  [[nodiscard]] void* stream() const override { return nullptr; }
  [[nodiscard]] std::int64_t free_memory() const override { return 0; }
  Buffer allocate(std::size_t /*bytes*/) override { return {}; }
  Buffer allocate_pinned(std::size_t /*bytes*/) override { return {}; }
  void copy(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) override {}
  std::unique_ptr<Tracer> trace(std::span<const std::string> /*paths*/) override { return {}; }
  void use_gpu(Gpu& /*gpu*/) override {}
  ModelInfo load() override { return {}; }
  void unbind() override {}
  void bind(Workload /*workload*/) override {}
  std::vector<Tensor> outputs() override { return {}; }
  BackendStatus status() override { return {}; }

 private:
  [[nodiscard]] FakeClock::time_point queue_end() const {
    return std::max(idle_at_, FakeClock::current);
  }

  FakeClock::time_point idle_at_;
  FakeClock::time_point start_;
  FakeClock::time_point end_;
};

std::vector<long> microseconds_of(Timing timing, bool on_gpu, Probe probe, const char* metric) {
  FakeGpu fake;
  Turn turn =
      TimedLoop<FakeClock>(fake, on_gpu ? &fake : nullptr, timing).run({probe, 3, 2}, nullptr);
  std::vector<long> values;
  for (const Seconds sample : turn.samples[metric]) values.push_back(std::lround(sample / 1us));
  return values;
}

TEST(TimedLoop, ComputeWaitsForEachResult) {
  EXPECT_THAT(microseconds_of(Timing::compute, true, Probe::clock, "latency"),
              ElementsAre(110, 110));
  EXPECT_THAT(microseconds_of(Timing::compute, true, Probe::clock, "host"), ElementsAre(10, 10));
  EXPECT_THAT(microseconds_of(Timing::compute, true, Probe::events, "device"),
              ElementsAre(110, 110));
}

TEST(TimedLoop, PipelinedWaitsOnceAndLeavesOutTheRewarm) {
  EXPECT_THAT(microseconds_of(Timing::pipelined, true, Probe::clock, "latency"), ElementsAre(105));
  EXPECT_THAT(microseconds_of(Timing::pipelined, true, Probe::clock, "host"), ElementsAre(10));
}

TEST(TimedLoop, TheCpuHasOnlyLatency) {
  EXPECT_THAT(microseconds_of(Timing::pipelined, false, Probe::clock, "latency"),
              ElementsAre(10, 10));
  EXPECT_THAT(microseconds_of(Timing::compute, false, Probe::clock, "host"), ElementsAre());
}

TEST(TimedLoop, ATraceIsSplitIntoCalls) {
  using Kind = Activity::Kind;
  Turn turn;
  add_trace({{Kind::transfer, "copy", 1, 1s},
             {Kind::kernel, "k", 2, 2s},
             {Kind::transfer, "copy", 3, 1s},
             {Kind::kernel, "k", 4, 4s}},
            2, turn);
  EXPECT_THAT(turn.samples["kernel"], ElementsAre(3s, 5s));
  EXPECT_EQ(turn.kernel_launches, 2);
  EXPECT_EQ(turn.transfer_time, 2s);
}

}  // namespace
}  // namespace infermeter
