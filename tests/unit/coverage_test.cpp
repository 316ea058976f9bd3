// The whole scheduler runs, with adaptive stopping, on simulated machines of a known true ratio.
#include <array>
#include <cmath>
#include <cstdlib>

#include "fake_bench.hpp"
#include "interval_trials.hpp"
#include "stats/student.hpp"

namespace infermeter {
namespace {

struct Conditions {
  const char* name;
  double drift = 0;         ///< All contenders share a slow wave of this amplitude.
  double bursts = 0;        ///< So many times a second, everything takes up to twice as long.
  double correlated = 0;    ///< Each contender has noise of its own, with a memory of 50 ms.
  double process = 0;       ///< Each process keeps a factor of this spread for life.
  double load_seconds = 0;  ///< This decides how many repeats are affordable.
  std::optional<std::int64_t> repeats;
  double true_ratio = 1.05;
  double threshold = 0.01;
};

class Machine {
 public:
  Machine(const Conditions& conditions, std::uint64_t seed)
      : conditions_(conditions), random_(seed), phase_(6 * random_.uniform()) {}

  Seconds operator()(const FakeBench::Call& call) {
    const double now = call.now.count();
    if (now > burst_end_ && random_.uniform() < conditions_.bursts * 2e-3) {
      burst_end_ = now + (0.2 * random_.uniform());
      burst_size_ = 1 + random_.uniform();
    }
    auto& [noise, then, offset] = contenders_.at(call.contender);
    const double kept = std::exp((then - now) / 0.05);
    noise = (kept * noise) + (std::sqrt(1 - (kept * kept)) * random_.normal());
    then = now;
    if (call.number == 1) offset = random_.normal();
    const double level = (conditions_.drift * std::sin(phase_ + now)) +
                         (conditions_.correlated * noise) + (conditions_.process * offset) +
                         (0.02 * random_.normal());
    return Seconds{2e-3 * (call.contender == 0 ? conditions_.true_ratio : 1) * std::exp(level) *
                   (now < burst_end_ ? burst_size_ : 1)};
  }

 private:
  Conditions conditions_;
  Random random_;
  double phase_;
  double burst_end_ = 0;
  double burst_size_ = 1;
  std::array<std::array<double, 3>, 2> contenders_{};
};

TEST(Coverage, IntervalsHoldTheTrueRatioAndAreNoWiderThanTheyMustBe) {
  constexpr int trials = 1000;
  for (const Conditions& conditions : {
           Conditions{"drift", 0.2, 0, 0, 0, 0.1},
           Conditions{"bursts", 0, 2, 0, 0, 0.1},
           Conditions{"correlated noise", 0, 0, 0.03, 0, 0.1},
           Conditions{"all three", 0.2, 2, 0.03, 0, 0.1},
           Conditions{"all three, one repeat", 0.2, 2, 0.03, 0, 0.1, 1},
           Conditions{"all three, processes differ", 0.2, 2, 0.03, 0.01, 0.1},
           Conditions{"all three, processes differ, slow to load", 0.2, 2, 0.03, 0.01, 10},
           // Looking at the estimate does the most harm where the truth is on a verdict's edge.
           Conditions{"no difference, threshold 0.5%", 0.2, 2, 0.03, 0.01, 0.1, {}, 1, 0.005},
           Conditions{"a difference at the threshold", 0.2, 2, 0.03, 0.01, 0.1, {}, 1.01},
           Conditions{"twice as fast, processes differ by 4%", 0.2, 2, 0.03, 0.04, 0.1, {}, 2},
       }) {
    IntervalTrials intervals(conditions.true_ratio);
    double t_sum = 0;
    for (std::uint64_t seed = 0; seed < trials; ++seed) {
      FakeBench bench(2, Machine(conditions, seed));
      bench.load_time = Seconds{conditions.load_seconds};
      bench.study.schedule.order_seed = seed + trials;
      bench.study.schedule.repeats = conditions.repeats;
      bench.study.judging.threshold = conditions.threshold;
      const CaseResult result = bench.run()[0];
      const Comparison& comparison = result.comparisons.at(0);
      intervals.add(comparison);
      // A lone repeat is cut into ten batches.
      const std::int64_t groups = comparison.repeats > 1 ? comparison.repeats : 10;
      t_sum += student_quantile((1 + result.look_confidence.value_or(0.95)) / 2,
                                static_cast<double>(groups - 1));
    }
    // Student's interval is, on average, a little under t times the scatter of the estimates.
    const double theory = t_sum / trials * intervals.scatter();
    fmt::print("{}: {} of {} covered, {:.2f} times as wide as in theory\n", conditions.name,
               intervals.covered, trials, intervals.mean_half_width() / theory);
    EXPECT_GE(intervals.covered, 0.93 * trials) << conditions.name;
    EXPECT_LE(intervals.mean_half_width(), 1.25 * theory) << conditions.name;
    EXPECT_LE(intervals.scatter(), std::max(0.01, conditions.process)) << conditions.name;
  }
}

}  // namespace
}  // namespace infermeter
