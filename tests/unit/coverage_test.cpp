// The whole scheduler, with adaptive stopping, on simulated machines whose true ratio is known.
#include <array>
#include <cmath>
#include <cstdlib>

#include "fake_bench.hpp"

namespace infermeter {
namespace {

struct Weather {
  const char* name;
  double drift = 0;         ///< Amplitude of a slow wave that all share.
  double bursts = 0;        ///< Spells a second in which everything takes up to twice as long.
  double correlated = 0;    ///< Noise of each contender's own, with a memory of 50 ms.
  double process = 0;       ///< A factor that each process keeps for life.
  double load_seconds = 0;  ///< Decides how many repeats are affordable.
  std::optional<std::int64_t> repeats;
};

class Machine {
 public:
  Machine(const Weather& weather, std::uint64_t seed)
      : weather_(weather), random_(seed), phase_(6 * random_.uniform()) {}

  static constexpr double true_ratio = 1.05;

  Seconds operator()(const FakeBench::Call& call) {
    const double now = call.now.count();
    if (now > burst_end_ && random_.uniform() < weather_.bursts * 2e-3) {
      burst_end_ = now + (0.2 * random_.uniform());
      burst_size_ = 1 + random_.uniform();
    }
    auto& [noise, then, offset] = contenders_.at(call.contender);
    const double kept = std::exp((then - now) / 0.05);
    noise = (kept * noise) + (std::sqrt(1 - (kept * kept)) * random_.normal());
    then = now;
    if (call.number == 1) offset = random_.normal();
    const double level = (weather_.drift * std::sin(phase_ + now)) + (weather_.correlated * noise) +
                         (weather_.process * offset) + (0.02 * random_.normal());
    return Seconds{2e-3 * (call.contender == 0 ? true_ratio : 1) * std::exp(level) *
                   (now < burst_end_ ? burst_size_ : 1)};
  }

 private:
  Weather weather_;
  Random random_;
  double phase_;
  double burst_end_ = 0;
  double burst_size_ = 1;
  std::array<std::array<double, 3>, 2> contenders_{};
};

TEST(Coverage, IntervalsHoldTheTrueRatio) {
  constexpr int trials = 1000;
  for (const Weather& weather : {
           Weather{"drift", 0.2, 0, 0, 0, 0.1},
           Weather{"bursts", 0, 2, 0, 0, 0.1},
           Weather{"correlated noise", 0, 0, 0.03, 0, 0.1},
           Weather{"all three", 0.2, 2, 0.03, 0, 0.1},
           Weather{"all three, one repeat", 0.2, 2, 0.03, 0, 0.1, 1},
           Weather{"all three, processes differ", 0.2, 2, 0.03, 0.01, 0.1},
           Weather{"all three, processes differ, slow to load", 0.2, 2, 0.03, 0.01, 10},
       }) {
    int covered = 0;
    for (std::uint64_t seed = 0; seed < trials; ++seed) {
      FakeBench bench(2, Machine(weather, seed));
      bench.load_time = Seconds{weather.load_seconds};
      bench.study.schedule.order_seed = seed + trials;
      bench.study.schedule.repeats = weather.repeats;
      const auto [low, high] = bench.run()[0].comparisons.at(0).ci95.value_or(std::array{0.0, 0.0});
      covered += low <= Machine::true_ratio && Machine::true_ratio <= high ? 1 : 0;
    }
    fmt::print("{}: {} of {} covered\n", weather.name, covered, trials);
    EXPECT_GE(covered, 0.93 * trials) << weather.name;
  }
}

}  // namespace
}  // namespace infermeter
