// The arrangement of requests, on simulated servers and a simulated clock.
#include <cmath>
#include <queue>

#include "load/case_result.hpp"
#include "load/case_runner.hpp"
#include "support.hpp"

namespace infermeter::load {
namespace {

/// A server with `workers` places and a queue, under a closed loop.
class SimulatedServer final : public Client {
 public:
  SimulatedServer(std::size_t workers, std::function<Seconds(Seconds now)> service)
      : workers_(workers), service_(std::move(service)) {}

  Exertion run(const Block& block, const Sink& sink) override {
    std::priority_queue<Seconds, std::vector<Seconds>, std::greater<>> free_at(
        {}, std::vector<Seconds>(workers_));
    std::multimap<Seconds, Outcome> in_flight;
    std::int64_t next = 0;
    const auto send = [&](Seconds now) {
      if (next >= block.count || (block.time_limit && now >= *block.time_limit)) return;
      Outcome outcome{next++, now, std::max(now, free_at.top())};
      outcome.end += service_(clock_ + outcome.end);
      outcome.reply.latency = outcome.end - now;
      free_at.pop();
      free_at.push(outcome.end);
      in_flight.emplace(outcome.end, outcome);
    };
    for (std::int64_t i = 0; i < block.connections; ++i) send({});
    Seconds now{};
    while (!in_flight.empty()) {
      Outcome outcome = in_flight.extract(in_flight.begin()).mapped();
      now = outcome.end;
      if (!sink(outcome)) next = block.count;
      send(now);
    }
    clock_ += now;
    return {{}, now};
  }
  void close_connections() override {}

 private:
  std::size_t workers_;
  std::function<Seconds(Seconds)> service_;
  Seconds clock_{};
};

CaseResult simulate(Client& server, std::int64_t concurrency, LoadPlan plan) {
  plan.api = Api::raw;
  plan.cases = {{concurrency, {}, "case", {}}};
  Secrets secrets;
  const std::vector<Side> sides(2, Side(plan, {"side", "localhost", {}}, {}, secrets));
  Ledger ledger(plan, std::vector<ContenderResult>(2));
  CaseRunner({plan, sides, {}, server, ledger, secrets, 1, {}}, 0).run();
  return case_result(plan, plan.cases[0], ledger.cases[0], 0);
}

TEST(LoadRunner, RampAndDrainStayOutOfTheSteadyFigures) {
  for (const std::size_t workers : {1U, 16U}) {
    for (const std::int64_t requests : {170, 500, 1700}) {
      SimulatedServer server(workers, [](Seconds) { return 10ms; });
      LoadPlan plan;
      plan.requests = requests;
      const ContenderResult row = simulate(server, 16, plan).contenders[1];
      EXPECT_EQ(row.requests.value_or(Requests{}).ok, requests);
      EXPECT_NEAR(row.metrics.at("latency").mean / 10ms, 16.0 / static_cast<double>(workers), 1e-6);
      EXPECT_NEAR(row.throughput.value_or(0), 100.0 * static_cast<double>(workers), 1e-3);
    }
  }
}

TEST(LoadRunner, DriftRarelyLooksLikeADifference) {
  for (const auto& [concurrency, requests] : {std::pair{1, 100}, {4, 160}, {4, 800}}) {
    int different = 0;
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
      Random random(seed);
      SimulatedServer server(2, [&, phase = 6 * random.uniform()](Seconds now) {
        return Seconds{0.01 *
                       std::exp((0.3 * std::sin(phase + now.count())) + (0.05 * random.normal()))};
      });
      LoadPlan plan;
      plan.requests = requests;
      plan.order_seed = seed + 1000;
      const Verdict verdict = simulate(server, concurrency, plan).comparisons.at(0).verdict;
      different += verdict == Verdict::faster || verdict == Verdict::slower ? 1 : 0;
    }
    EXPECT_LE(different, 15) << concurrency << " " << requests;
  }
}

TEST(LoadRunner, ADurationIsSharedAndItsRoundsAreBounded) {
  for (const std::int64_t concurrency : {1, 8}) {
    SimulatedServer server(8, [](Seconds) { return 1ms; });
    LoadPlan plan;
    plan.duration = 10s;
    const CaseResult result = simulate(server, concurrency, plan);
    EXPECT_NEAR(result.measuring_time / 10s, 1, 0.02);
    EXPECT_THAT(result.comparisons.at(0).rounds, testing::AllOf(testing::Ge(10), testing::Le(501)));
  }
}

TEST(LoadRunner, MaxTimeEndsABlockOnAServerThatHasSlowedDown) {
  SimulatedServer server(8, [](Seconds now) { return now < 1s ? 1ms : 100ms; });
  LoadPlan plan;
  plan.requests = 1'000'000;
  plan.max_time = 10s;
  // What is in flight at the limit still finishes.
  EXPECT_NEAR(simulate(server, 8, plan).measuring_time / 1s, 10.1, 0.11);
}

}  // namespace
}  // namespace infermeter::load
