#include "measure/timed_loop.hpp"

#include "support.hpp"

namespace infermeter {
namespace {

struct FakeClock {
  using time_point = std::chrono::steady_clock::time_point;
  static inline time_point current;
  static time_point now() { return current; }
};

/// Launching takes the host 10 µs, and the work then takes the GPU 100 µs. With copies, the GPU
/// spends 30 µs before it and 5 µs after it.
class FakeGpu final : public Gpu, public Backend, public Stages {
 public:
  explicit FakeGpu(bool copies) : Stages(copies) {}

  void copy_in() override { idle_at_ = queue_end() + 30us; }
  void compute() override {
    FakeClock::current += 10us;
    idle_at_ = queue_end() + 100us;
  }
  void copy_out() override { idle_at_ = queue_end() + 5us; }
  void call() override { queue_all(); }
  Stages* stages() override { return this; }
  void synchronize() override { FakeClock::current = queue_end(); }
  void mark(Mark mark) override { marks_[mark] = queue_end(); }
  Seconds between(Mark from, Mark to) override { return marks_.at(to) - marks_.at(from); }

  [[nodiscard]] int ordinal() const override { return 0; }
  [[nodiscard]] void* stream() const override { return nullptr; }
  [[nodiscard]] std::int64_t free_memory() const override { return 0; }
  Buffer allocate(std::size_t /*bytes*/) override { return {}; }
  Buffer allocate_pinned(std::size_t /*bytes*/) override { return {}; }
  void copy(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) override {}
  void launch_empty() override {}
  void fill(void* /*to*/, std::uint8_t /*value*/, std::size_t /*bytes*/) override {}
  void empty_cache() override {}
  std::unique_ptr<Graph> capture(const std::function<void()>& /*work*/) override { return {}; }
  std::unique_ptr<Tracer> trace(std::span<const std::string> /*paths*/) override { return {}; }
  void use_gpu(Gpu& /*gpu*/) override {}
  ModelInfo load() override { return {}; }
  void unbind() override {}
  void bind(Workload /*workload*/) override {}
  BackendStatus status() override { return {}; }

 private:
  [[nodiscard]] FakeClock::time_point queue_end() const {
    return std::max(idle_at_, FakeClock::current);
  }

  FakeClock::time_point idle_at_;
  std::map<Mark, FakeClock::time_point> marks_;
};

std::vector<long> microseconds_of(Timing timing, bool on_gpu, Probe probe, const char* metric) {
  FakeGpu fake(timing == Timing::end_to_end);
  Turn turn =
      TimedLoop<FakeClock>(fake, on_gpu ? &fake : nullptr, timing).run({probe, 3, 2}, nullptr);
  std::vector<long> values;
  for (const double sample : turn.samples[metric]) values.push_back(std::lround(sample * 1e6));
  return values;
}

TEST(TimedLoop, ComputeWaitsForEachResult) {
  EXPECT_THAT(microseconds_of(Timing::compute, true, Probe::clock, "latency"),
              ElementsAre(110, 110));
  EXPECT_THAT(microseconds_of(Timing::compute, true, Probe::clock, "host"), ElementsAre(10, 10));
  EXPECT_THAT(microseconds_of(Timing::compute, true, Probe::events, "device"),
              ElementsAre(110, 110));
}

TEST(TimedLoop, AWaitComesBeforeEachTimedCallAndIsNotTimed) {
  FakeGpu fake(false);
  const auto sleep = [](Seconds time) {
    FakeClock::current += std::chrono::duration_cast<std::chrono::nanoseconds>(time);
  };
  const auto start = FakeClock::current;
  const Turn turn = TimedLoop<FakeClock>(fake, &fake, Timing::compute, sleep)
                        .run({.rewarm = 1, .calls = 2, .idle = 2s}, nullptr);
  EXPECT_EQ(FakeClock::current - start, 4s + 330us);
  EXPECT_NEAR(turn.elapsed.count(), 220e-6, 1e-9);
  EXPECT_EQ(turn.untimed, 0s);
}

TEST(TimedLoop, PipelinedWaitsOnceAndLeavesOutTheRewarm) {
  EXPECT_THAT(microseconds_of(Timing::pipelined, true, Probe::clock, "latency"), ElementsAre(105));
  EXPECT_THAT(microseconds_of(Timing::pipelined, true, Probe::clock, "host"), ElementsAre(10));
}

TEST(TimedLoop, EndToEndIsSplitIntoItsStages) {
  const auto timed = [](const char* metric) {
    return microseconds_of(Timing::end_to_end, true, Probe::events, metric);
  };
  EXPECT_THAT(timed("device"), ElementsAre(135, 135));
  EXPECT_THAT(timed("copy_in"), ElementsAre(30, 30));
  EXPECT_THAT(timed("compute"), ElementsAre(100, 100));
  EXPECT_THAT(timed("copy_out"), ElementsAre(5, 5));
  EXPECT_THAT(microseconds_of(Timing::compute, true, Probe::events, "copy_in"), ElementsAre());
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
  EXPECT_THAT(turn.samples["kernel"], ElementsAre(3, 5));
  EXPECT_EQ(turn.kernel_launches, 2);
  EXPECT_EQ(turn.transfer_time, 2s);
  EXPECT_FALSE(turn.samples.contains("kernel_net"));
}

TEST(TimedLoop, NetTimeLeavesOutAnEmptyKernelForEachKernel) {
  using Kind = Activity::Kind;
  const std::vector<Activity> trace{
      {Kind::transfer, "copy", 1, 5s},     {Kind::kernel, "k", 2, 4s},
      {Kind::kernel, "k", 3, 7s},          {Kind::kernel, "k", 4, 1s},
      {Kind::kernel, "k", 5, 2s},          {Kind::kernel, "k", 6, 2s},
      {Kind::kernel, empty_kernel, 7, 9s}, {Kind::kernel, empty_kernel, 8, 2s},
      {Kind::kernel, empty_kernel, 9, 2s}};
  Turn alike;
  add_trace(trace, 2, alike);
  EXPECT_THAT(alike.samples["kernel"], ElementsAre(16, 5));
  EXPECT_THAT(alike.samples["kernel_net"], ElementsAre(12, 0));
  EXPECT_EQ(alike.kernel_launches, 5);
  EXPECT_EQ(alike.activities.size(), 2);

  Turn unlike;
  add_trace(trace, 4, unlike);
  EXPECT_THAT(unlike.samples["kernel"], ElementsAre(5.25));
  EXPECT_THAT(unlike.samples["kernel_net"], ElementsAre(2.75));
}

}  // namespace
}  // namespace infermeter
