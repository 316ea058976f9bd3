// The search of `tune` runs here on simulated candidates, with a fake clock.
#include <cmath>

#include "app/tune/search.hpp"
#include "fake_bench.hpp"
#include "report/tables/tuning_table.hpp"

namespace infermeter::tune {
namespace {

/// Its bouts give noisy figures at once, except that the real scheduler may confirm.
class SimulatedBench final : public TuneBench {
 public:
  struct Truth {
    double speedup = 1;
    bool is_right = true;
    bool hangs = false;
  };

  explicit SimulatedBench(std::function<Truth(const Settings&, Stage)> truth,
                          std::uint64_t seed = 1)
      : truth_(std::move(truth)), random_(seed) {
    plan.contenders = {{"baseline", "m.onnx"}};
    plan.cases.emplace_back();
  }

  TunePlan plan;
  double noise = 0;

  Tuning search(std::vector<Setup> setups) {
    Search search(plan, std::move(setups), measure({.contenders = {{}}, .time = 1h}), false, *this);
    search.run();
    return search.result().tuning.value();
  }

  Seconds spent() override { return spent_; }
  std::int64_t batches(Stage stage) override { return stage == Stage::screening ? 8 : 100; }
  std::vector<std::vector<std::string>> rank_layers(const Settings& /*settings*/,
                                                    Seconds /*time*/) override {
    std::vector<std::vector<std::string>> groups;
    for (char name = 'a'; name <= 'p'; ++name) groups.push_back({std::string(1, name)});
    return groups;
  }

  CaseResult measure(const Bout& bout) override {
    constexpr Seconds cost{3};
    const bool is_cut = truth_(bout.contenders.back(), bout.stage).hangs || bout.time < cost;
    if (is_cut && bout.stage != Stage::confirming) {
      spent_ += bout.time;
      throw OutOfTime();
    }
    spent_ += cost;
    return bout.stage == Stage::confirming && noise > 0 ? schedule() : make_up(bout);
  }

 private:
  /// Two alike contenders take turns, whose processes and calls differ by chance.
  CaseResult schedule() {
    std::array<double, 2> offsets{};
    FakeBench bench(2, [&](const FakeBench::Call& call) {
      double& offset = offsets.at(call.contender);
      if (call.number == 1) offset = noise * random_.normal();
      return Seconds{0.02 * std::exp(offset + (noise * random_.normal()))};
    });
    bench.load_time = 0.5s;
    bench.study.schedule.max_time = 5s;
    return bench.run()[0];
  }

  CaseResult make_up(const Bout& bout) {
    CaseResult result;
    const auto batch = static_cast<double>(plan.cases[bout.case_index].batch.value_or(1));
    const double first = truth_(bout.contenders[0], bout.stage).speedup;
    for (const Settings& settings : bout.contenders) {
      const Truth truth = truth_(settings, bout.stage);
      ContenderResult& row = result.contenders.emplace_back();
      row.name = name_candidate(settings, {});
      row.status = Status::ok;
      Metric& latency = row.metrics["latency"];
      latency.median = latency.p95 = 0.001 * (9 + batch) / truth.speedup;
      row.throughput = batch / latency.median;
      if (result.contenders.size() == 1) continue;
      Comparison& comparison = result.comparisons.emplace_back();
      comparison.contender = row.name;
      comparison.speedup = truth.speedup / first * std::exp(noise * random_.normal());
      comparison.verdict = comparison.speedup > 1.01 ? Verdict::faster : Verdict::same;
      comparison.outputs.emplace().agree = truth.is_right;
    }
    return result;
  }

  std::function<Truth(const Settings&, Stage)> truth_;
  Random random_;
  Seconds spent_{};
};

std::vector<Setup> usual_setups(const TunePlan& plan) {
  return list_setups(plan, {.backends = {"onnxruntime"}, .threads = 8, .has_real_inputs = true});
}

const TuneCandidate& candidate_named(const Tuning& tuning, const std::string& name) {
  const auto place = std::ranges::find(tuning.candidates, name, &TuneCandidate::name);
  return tuning.candidates.at(static_cast<std::size_t>(place - tuning.candidates.begin()));
}

TEST(Tune, TheBestOfTwentyAlikeIsSeldomAWinner) {
  constexpr std::uint64_t runs = 1000;
  std::vector<tune::Setup> setups;
  for (int i = 1; i <= 20; ++i)
    setups.push_back({{{"threads", std::to_string(i)}}, {std::to_string(i)}});
  std::uint64_t winners = 0;
  for (std::uint64_t seed = 0; seed < runs; ++seed) {
    SimulatedBench bench([](auto&, auto) { return SimulatedBench::Truth{}; }, seed);
    bench.noise = 0.03;
    if (bench.search(setups).winner) ++winners;
  }
  fmt::print("a winner was claimed in {} of {} runs\n", winners, runs);
  EXPECT_LE(winners, runs / 20);
}

TEST(Tune, CombinesWhatHelpsAndPassesOverWhatDoesNot) {
  SimulatedBench bench([](const Settings& keys, auto) {
    const double narrow = setting(keys, "quantize") == "static" ? 2
                          : keys.contains("dtype")              ? 1.2
                                                                : 1;
    const double threads = setting(keys, "threads") == "4" ? 1.3
                           : keys.contains("threads")      ? 0.3
                                                           : 1;
    return SimulatedBench::Truth{narrow * threads * (keys.contains("optimization") ? 0.7 : 1)};
  });
  const Tuning tuning = bench.search(usual_setups(bench.plan));
  EXPECT_EQ(tuning.winner, "int8 static threads=4");
  EXPECT_THAT(candidate_named(tuning, "int8 static threads=1").reason, HasSubstr("only 0.60x"));
}

TEST(Tune, KeepsTheFewestLayersWide) {
  SimulatedBench bench([](const Settings& keys, auto) {
    if (!keys.contains("dtype")) return SimulatedBench::Truth{};
    const double wide = static_cast<double>(setting(keys, "wide", "[").size() - 1) / 2;
    return SimulatedBench::Truth{3 - (wide / 10), wide >= 5};
  });
  const Tuning tuning = bench.search(usual_setups(bench.plan));
  EXPECT_EQ(candidate_named(tuning, tuning.winner.value()).settings.at("wide"), "[a,b,c,d,e]");
}

TEST(Tune, OneThatIsWrongOnUnseenRowsGivesWayToTheNext) {
  SimulatedBench bench([](const Settings& keys, Stage stage) {
    if (keys.contains("dtype")) return SimulatedBench::Truth{3, stage != Stage::confirming};
    return SimulatedBench::Truth{keys == Settings{{"threads", "1"}} ? 1.5 : 1};
  });
  const Tuning tuning = bench.search(usual_setups(bench.plan));
  EXPECT_EQ(tuning.winner, "threads=1");
}

TEST(Tune, AHangCostsOneCandidateAndTheBudgetHolds) {
  for (const Seconds budget : {20s, 60s, 300s}) {
    SimulatedBench bench([](const Settings& keys, auto) {
      return SimulatedBench::Truth{keys.contains("dtype") ? 2.0 : 1, true,
                                   keys.contains("optimization")};
    });
    bench.plan.budget = budget;
    const Tuning tuning = bench.search(usual_setups(bench.plan));
    EXPECT_EQ(candidate_named(tuning, "optimization=extended").fate, Fate::unfinished);
    EXPECT_EQ(candidate_named(tuning, "optimization=extended threads=4").reason,
              "the budget ran out");
    EXPECT_LE(tuning.time, 1.1 * budget);
    EXPECT_EQ(tuning.winner.has_value(), budget > 20s);
  }
}

TEST(Tune, OnlyAFinishedSearchSaysThatNothingBeatsTheBaseline) {
  for (const auto& [budget, answer] :
       {std::pair{10s, "The budget ran out before"}, {600s, "Nothing beats"}}) {
    SimulatedBench bench([](auto&, auto) { return SimulatedBench::Truth{}; });
    bench.plan.budget = budget;
    CaseResult result;
    result.contenders.emplace_back();
    EXPECT_THAT(state_tuning(result, bench.search(usual_setups(bench.plan))), HasSubstr(answer));
  }
}

TEST(Tune, BatchesGrowUntilTheLimit) {
  SimulatedBench bench([](const Settings& keys, auto) {
    return SimulatedBench::Truth{keys == Settings{{"threads", "4"}} ? 2.0 : keys.empty() ? 1 : 0.5};
  });
  bench.plan.aim = Aim::throughput;
  bench.plan.slo = 20ms;
  bench.plan.cases.clear();
  for (const std::int64_t batch : {1, 2, 4, 8, 16, 32, 64})
    bench.plan.cases.push_back({.batch = batch});
  const Tuning tuning = bench.search(usual_setups(bench.plan));
  const auto winner =
      std::ranges::find(tuning.candidates, OpenEnum(Fate::winner), &TuneCandidate::fate);
  ASSERT_NE(winner, tuning.candidates.end());
  EXPECT_EQ(winner->batch, 16);
  EXPECT_EQ(std::next(winner)->fate, Fate::over_limit);
}

}  // namespace
}  // namespace infermeter::tune
