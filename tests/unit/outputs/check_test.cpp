#include <cmath>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "judge/gates.hpp"
#include "measure/check/checked_backend.hpp"
#include "measure/scheduler.hpp"
#include "measure/timed_loop.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

/// A toy model gets its input's buffer, and how often that has moved.
using Toy = std::function<Tensor(Tensor& x, int moves)>;

class ToyBackend final : public Backend, public Checkable {
 public:
  static inline int seeds = 0;  ///< It counts the calls of `seed`.

  explicit ToyBackend(Toy toy) : toy_(std::move(toy)) {}

  void use_gpu(Gpu& /*gpu*/) override {}
  ModelInfo load() override { return {}; }
  void unbind() override {}
  void bind(Workload workload) override { replace_inputs(std::move(workload.inputs)); }
  void call() override { result_ = toy_(buffer_, moves_); }
  BackendStatus status() override { return {}; }
  Checkable* checkable() override { return this; }

  std::vector<Tensor> replace_inputs(std::vector<Tensor> inputs) override {
    buffer_ = inputs.at(0);
    return std::exchange(given_, std::move(inputs));
  }
  void move_inputs() override { ++moves_; }
  std::vector<std::string> changed_inputs() override {
    return buffer_.data == given_[0].data ? std::vector<std::string>{}
                                          : std::vector{buffer_.info.name};
  }
  void restore_inputs() override { buffer_ = given_[0]; }
  void seed() override { ++seeds; }
  void call_and_keep() override { call(); }
  std::vector<Tensor> take_outputs() override { return {result_}; }

 private:
  Toy toy_;
  std::vector<Tensor> given_;
  Tensor buffer_;
  Tensor result_;
  int moves_ = 0;
};

class ToyWorker final : public Worker {
 public:
  explicit ToyWorker(const Toy& toy) : backend_(std::make_unique<ToyBackend>(toy), {}) {}

  void await_start(Limit /*limit*/) override {}
  ModelInfo load(Limit /*limit*/) override { return {}; }
  void bind(Workload workload, Limit /*limit*/) override { backend_.bind(std::move(workload)); }
  Seconds first_call(Limit /*limit*/) override {
    backend_.first_call();
    backend_.learn_from_first_call();
    return 1ms;
  }
  Turn take_turn(const TurnRequest& request, Limit /*limit*/) override {
    return TimedLoop(backend_, nullptr, Timing::compute).run(request, nullptr);
  }
  Trial run_trial(TrialRequest request, Limit /*limit*/) override {
    return backend_.run_trial(std::move(request));
  }
  WorkerStatus status(Limit /*limit*/) override { return {backend_.status(), {}}; }

 private:
  CheckedBackend backend_;
};

/// Runs toys through the real checks. Without a `tick` its clock stands still, so the checks are
/// thorough.
class ToyBench final : public Bench {
 public:
  explicit ToyBench(std::vector<Toy> toys) : toys_(std::move(toys)) {
    for (std::size_t i = 0; i < toys_.size(); ++i)
      study.contenders.emplace_back().row.name = std::to_string(i);
    study.cases.emplace_back();
    study.schedule.iterations = 12;
    study.schedule.warmup = 1;
    study.schedule.turn_length = 1us;
    study.judging.gates.agreement = true;
    inputs.recipes.emplace_back().info = {"x", DType::fp32, {2, 8}};
    inputs.items = 2;
  }

  /// Gives the toys a file whose row `i` holds `i + 1.5`.
  void use_rows(std::int64_t rows) {
    file_ = Tensor::zeros({"x.npy", DType::fp32, {rows, 8}});
    for (std::size_t i = 0; i < file_.scalars(); ++i)
      file_.set(i, std::floor(static_cast<double>(i) / 8) + 1.5);
    InputRecipe& recipe = inputs.recipes[0];
    recipe.fill = Fill::copy;
    recipe.source = std::make_shared<InputSource>(InputSource::of(file_));
    recipe.has_rows = true;
    inputs.rows = rows;
  }

  CaseResult run() {
    Scheduler scheduler(study, *this);
    scheduler.run();
    CaseResult result = scheduler.results()[0];
    apply_gates(result, study.judging);
    return result;
  }

  Seconds now() override { return now_ += tick; }
  std::unique_ptr<Worker> start(std::size_t contender) override {
    return std::make_unique<ToyWorker>(toys_[contender]);
  }
  void review(std::span<const ModelInfo* const> /*models*/) override {}
  Assignment assign(std::size_t /*case_index*/, std::size_t /*contender*/) override {
    return {{{}, {make_input(inputs.recipes[0], 0)}}, inputs.items, inputs};
  }
  void report(const std::string& /*activity*/, std::optional<double> /*done*/) override {}

  Study study;
  ResolvedInputs inputs;
  Seconds tick{};

 private:
  Seconds now_{};
  std::vector<Toy> toys_;
  Tensor file_;
};

Tensor doubled(const Tensor& x, int /*moves*/ = 0) {
  Tensor y = x;
  for (std::size_t i = 0; i < y.scalars(); ++i) y.set(i, 2 * x.get(i));
  return y;
}

Tensor doubled_slowly(const Tensor& x, int /*moves*/ = 0) {
  std::this_thread::sleep_for(1ms);
  return doubled(x);
}

Toy cached_by_content() {
  return [known = std::map<Bytes, Tensor>()](Tensor& x, int) mutable {
    if (!known.contains(x.data)) known[x.data] = doubled_slowly(x);
    return known[x.data];
  };
}

Toy cached_by_address() {
  return [known = std::map<int, Tensor>()](Tensor& x, int moves) mutable {
    return known.try_emplace(moves, doubled(x)).first->second;
  };
}

bool passes(const CaseResult& result) {
  return result.gates.value().at(0).outcome == Outcome::pass;
}

std::string reason_in(const CaseResult& result) {
  return result.comparisons.at(0).outputs.value().reason.value_or("");
}

TEST(Check, AnAnswerThatIsKeptByAddressIsFoundOut) {
  for (const bool interleave : {true, false}) {
    for (const std::int64_t rows : {0, 2, 9}) {
      for (const bool honest : {true, false}) {
        ToyBench bench({doubled, honest ? doubled : cached_by_address()});
        bench.study.schedule.interleave = interleave;
        if (rows > 0) bench.use_rows(rows);
        EXPECT_EQ(passes(bench.run()), honest) << interleave << rows;
      }
    }
  }
}

TEST(Check, TheOutputsOfTimedCallsCount) {
  // Only the timed rounds make more than two calls in a row on one input.
  ToyBench bench({doubled, [last = Bytes(), repeats = 0](Tensor& x, int) mutable {
                    repeats = std::exchange(last, x.data) == x.data ? repeats + 1 : 0;
                    return repeats > 2 ? x : doubled(x);
                  }});
  bench.study.schedule.warmup = 0;
  EXPECT_THAT(reason_in(bench.run()), HasSubstr("in a timed call"));
}

TEST(Check, AWinThatNeedsSeenInputsIsWithheldFromEitherSide) {
  for (const bool baseline_caches : {false, true}) {
    std::vector<Toy> toys{doubled_slowly, cached_by_content()};
    if (baseline_caches) std::swap(toys[0], toys[1]);
    const CaseResult result = ToyBench(toys).run();
    const Comparison& comparison = result.comparisons.at(0);
    EXPECT_TRUE(comparison.outputs.value().agree);
    EXPECT_EQ(comparison.verdict, Verdict::inconclusive);
    EXPECT_THAT(comparison.withheld.value_or(""), HasSubstr(baseline_caches ? "0 is" : "1 is"));
    EXPECT_THAT(codes_of(result), testing::Contains("seen-inputs-only"));
    EXPECT_FALSE(passes(result));
  }
  EXPECT_TRUE(passes(ToyBench({doubled_slowly, doubled}).run()));
}

TEST(Check, ChangedInputsAreRestoredForEveryCall) {
  int met_changed = 0;
  const Toy in_place = [&](Tensor& x, int) {
    met_changed += x.get(0) == 1000 ? 1 : 0;
    Tensor y = doubled(x);
    x.set(0, 1000);
    return y;
  };
  const CaseResult result = ToyBench({in_place, in_place}).run();
  EXPECT_EQ(met_changed, 0);
  EXPECT_THAT(codes_of(result), testing::Contains("input-changed").Times(2));
  EXPECT_TRUE(passes(result));
}

TEST(Check, InputsThatChangeOnlyDuringTimingCostTheVerdict) {
  ToyBench bench({doubled, [calls = 0](Tensor& x, int) mutable {
                    if (++calls > 12) x.set(0, 1000);
                    return doubled(x);
                  }});
  const CaseResult result = bench.run();
  EXPECT_THAT(result.comparisons.at(0).withheld.value_or(""), HasSubstr("had changed"));
}

TEST(Check, EveryRowIsCheckedAndCountsOnce) {
  for (const bool interleave : {true, false}) {
    ToyBench bench({doubled, [](Tensor& x, int) {
                      Tensor y = doubled(x);
                      if (x.get(0) == 41.5) y.set(0, 0);
                      return y;
                    }});
    bench.study.schedule.interleave = interleave;
    bench.use_rows(41);
    const Agreement agreement = bench.run().comparisons.at(0).outputs.value();
    EXPECT_EQ(agreement.rows, 41);
    EXPECT_EQ(agreement.rows_agreeing, 40);
  }
}

TEST(Check, RowsForCalibrationReachNoContender) {
  double highest = 0;
  const Toy watched = [&](Tensor& x, int) {
    highest = std::max({highest, x.get(0), x.get(8)});
    return doubled(x);
  };
  ToyBench bench({watched, watched});
  bench.use_rows(10);
  leave_out_last_rows(bench.inputs, 3);
  EXPECT_EQ(bench.run().comparisons.at(0).outputs.value().rows, 7);
  EXPECT_EQ(highest, 7.5);
}

TEST(Check, RoundsGiveEveryContenderTheSameRows) {
  std::array<std::vector<double>, 2> seen;
  const auto watched = [](std::vector<double>& log) -> Toy {
    return [&log](Tensor& x, int) {
      if (x.get(0) - std::floor(x.get(0)) == 0.5 && (log.empty() || log.back() != x.get(0)))
        log.push_back(x.get(0));
      return doubled(x);
    };
  };
  ToyBench bench({watched(seen[0]), watched(seen[1])});
  bench.use_rows(40);
  bench.run();
  // The first twenty batches are those of the check.
  ASSERT_GE(seen[0].size(), 30);
  ASSERT_GE(seen[1].size(), 30);
  const auto timed = [](auto& log) { return std::vector(log.begin() + 20, log.begin() + 30); };
  const std::vector<double> batches = timed(seen[0]);
  EXPECT_EQ(batches, timed(seen[1]));
  EXPECT_GE(std::set(batches.begin(), batches.end()).size(), 8);
}

TEST(Check, ARowThatAModelRefusesIsNamed) {
  ToyBench bench({doubled, [](Tensor& x, int) {
                    if (x.get(0) == 5.5) fail(Cause::runtime, "no");
                    return doubled(x);
                  }});
  bench.use_rows(8);
  EXPECT_EQ(bench.run().contenders[1].error, "the batch from row 4 of x.npy: no");
}

TEST(Check, AModelMayRelyOnWhatIsTrueOfTheGivenInputs) {
  const Toy refuses = [](Tensor& x, int) {
    if (x.get(0) != 1.5) fail(Cause::runtime, "that is not my input");
    return doubled(x);
  };
  ToyBench bench({doubled, refuses});
  bench.use_rows(2);
  EXPECT_TRUE(passes(bench.run()));
}

/// Gives the reasons why the first comparison is unchecked.
std::string gaps_in(const CaseResult& result) {
  const Comparison& comparison = result.comparisons.at(0);
  if (comparison.outputs || !comparison.not_compared) return "";
  return join(*comparison.not_compared, "; ");
}

TEST(Check, APartThatIsKeptLeavesTheOutputsUnchecked) {
  const Toy keeps_half = [kept = std::optional<Tensor>()](Tensor& x, int) mutable {
    if (!kept) kept = x;
    Tensor y = x;
    for (std::size_t i = 0; i < y.scalars(); ++i) y.set(i, kept->get(i) + x.get(i));
    return y;
  };
  for (const std::optional<double> tolerance : {std::optional<double>(), std::optional(0.02)}) {
    ToyBench bench({doubled, keeps_half});
    bench.study.judging.tolerance = tolerance;
    bench.use_rows(2);
    EXPECT_THAT(gaps_in(bench.run()), HasSubstr("on a changed copy of the given input"));
  }
}

TEST(Check, NoiseOnAChangedInputIsNoReasonForDoubt) {
  const auto scores = [](double noise) -> Toy {
    return [noise](Tensor& x, int) {
      Random random(static_cast<std::uint64_t>(x.get(0) * 1e6));
      Tensor y = x;
      for (std::size_t i = 0; i < y.scalars(); ++i)
        y.set(i, x.get(i) * ((i % 8 == 3 ? 3 : 1) + (noise * random.normal())));
      return y;
    };
  };
  ToyBench by_labels({scores(0), scores(0.2)});
  by_labels.study.judging.agree = "labels";
  by_labels.use_rows(2);
  EXPECT_TRUE(passes(by_labels.run()));
  ToyBench coarse({scores(0), scores(0.05)});
  coarse.study.judging.tolerance = 0.08;
  coarse.use_rows(2);
  EXPECT_TRUE(passes(coarse.run()));
}

TEST(Check, EveryCopyOfARowInABatchMustAgree) {
  ToyBench bench({doubled, [](Tensor& x, int) {
                    Tensor y = doubled(x);
                    y.set(8, 0);
                    return y;
                  }});
  bench.use_rows(1);
  const CaseResult result = bench.run();
  EXPECT_THAT(reason_in(result), HasSubstr("repeated at place 1"));
  EXPECT_EQ(result.comparisons.at(0).outputs.value().rows, 1);
}

TEST(Check, OtherNoiseFromTheSameSeedIsNoDifference) {
  const auto noisy = [](std::uint64_t stream) -> Toy {
    return [stream, seeds = -1, random = Random(0)](Tensor& x, int) mutable {
      if (std::exchange(seeds, ToyBackend::seeds) != ToyBackend::seeds) random = Random(stream);
      Tensor y = x;
      for (std::size_t i = 0; i < y.scalars(); ++i) y.set(i, x.get(i) + random.normal());
      return y;
    };
  };
  EXPECT_TRUE(passes(ToyBench({noisy(1), noisy(1)}).run()));
  const CaseResult result = ToyBench({noisy(1), noisy(2)}).run();
  EXPECT_THAT(gaps_in(result), HasSubstr("random in the baseline"));
  EXPECT_THAT(codes_of(result), testing::Contains("baseline-random"));
}

TEST(Check, ASlowModelWithManyBatchesIsComparedAfterTiming) {
  // The second one goes wrong for good at its first changed input in the known buffers.
  ToyBench bench({doubled, [changed = 0](Tensor& x, int) mutable {
                    changed += x.get(0) - std::floor(x.get(0)) != 0.5 ? 1 : 0;
                    return changed > 1 ? x : doubled(x);
                  }});
  bench.tick = 1s;
  bench.use_rows(6);
  EXPECT_THAT(reason_in(bench.run()), HasSubstr("after timing"));
}

TEST(Check, InputsThatCannotVaryGetAWarning) {
  for (const bool is_mask : {true, false}) {
    ToyBench bench({doubled, doubled});
    bench.inputs.recipes[0].is_structural = is_mask;
    EXPECT_THAT(codes_of(bench.run()),
                testing::Contains("inputs-not-varied").Times(is_mask ? 1 : 0));
  }
}

TEST(Check, ABaselineThatFailsLeavesNoComparisonUnexplained) {
  const Toy wrong = [](Tensor& x, int) { return x; };
  const Toy fails_on_a_row = [](Tensor& x, int) {
    if (x.get(0) == 5.5) fail(Cause::runtime, "no");
    return doubled(x);
  };
  for (const bool interleave : {true, false}) {
    for (const bool honest : {true, false}) {
      ToyBench early({fails_on_a_row, doubled, honest ? Toy(doubled) : wrong});
      early.study.schedule.interleave = interleave;
      early.use_rows(8);
      const Agreement agreement = early.run().comparisons.at(0).outputs.value();
      EXPECT_EQ(agreement.rows, 8);
      EXPECT_EQ(agreement.agree, honest);
    }
  }
  const Toy fails_when_timed = [calls = 0](Tensor& x, int) mutable {
    if (++calls > 12) fail(Cause::runtime, "no");
    return doubled(x);
  };
  EXPECT_THAT(gaps_in(ToyBench({fails_when_timed, doubled, wrong}).run()),
              HasSubstr("the first baseline failed"));
}

TEST(Check, ABaselineWithAStateIsNotSaidToDifferFromItself) {
  const Toy counts = [calls = 0](Tensor& x, int) mutable {
    Tensor y = doubled(x);
    y.set(0, y.get(0) + ++calls);
    return y;
  };
  EXPECT_THAT(codes_of(ToyBench({counts, counts}).run()), testing::Contains("baseline-random"));
}

}  // namespace
}  // namespace infermeter
