#pragma once

#include <cmath>
#include <queue>

#include "load/request_stats.hpp"
#include "load/schedule/case_runner.hpp"
#include "support.hpp"

namespace infermeter::load {

/// Simulates a server with `workers` places and a queue, and the client that loads it.
class SimulatedServer final : public Client {
 public:
  SimulatedServer(std::size_t workers, std::function<Seconds(Seconds now)> service)
      : workers_(workers), service_(std::move(service)) {}

  CpuUse run(const Block& block, const Sink& sink) override {
    std::priority_queue<Seconds, std::vector<Seconds>, std::greater<>> free_at(
        {}, std::vector<Seconds>(workers_));
    std::multimap<Seconds, RequestOutcome> in_flight;
    std::int64_t next = 0;
    const auto send = [&](Seconds now) {
      if (next >= block.count || (block.time_limit && now >= *block.time_limit)) return false;
      RequestOutcome outcome{next++, now, std::max(now, free_at.top())};
      outcome.end += service_(clock_ + outcome.end) * (block.list->contender == 1 ? slowness : 1);
      if (extra) outcome.end += extra(block.list->contender);
      free_at.pop();
      free_at.push(outcome.end);
      outcome.reply.unfinished = block.cutoff && outcome.end > *block.cutoff;
      if (outcome.reply.unfinished) outcome.end = *block.cutoff;
      outcome.reply.latency = outcome.end - now;
      if (!block.list->warm_up) log.push_back(outcome.reply.latency.count());
      in_flight.emplace(outcome.end, outcome);
      return true;
    };
    Random random(block.seed);
    for (Seconds due{}; block.rate && send(due);) {
      const double gap = block.arrivals == Arrivals::even ? 1 : -std::log(1 - random.uniform());
      due += Seconds{gap / *block.rate};
    }
    for (std::int64_t i = 0; !block.rate && i < block.connections; ++i) send({});
    Seconds now{};
    while (!in_flight.empty()) {
      RequestOutcome outcome = in_flight.extract(in_flight.begin()).mapped();
      now = outcome.end;
      if (!sink(outcome) || outcome.reply.unfinished) next = block.count;
      if (!block.rate) send(now);
    }
    clock_ += now;
    return {{}, now};
  }
  void close_connections() override {}

  double slowness = 1;  ///< The second contender's requests take so many times as long.
  std::function<Seconds(std::size_t contender)> extra;  ///< Each request takes this much longer.
  std::vector<double> log;  ///< It holds each latency after the warm-up, in seconds.

 private:
  std::size_t workers_;
  std::function<Seconds(Seconds)> service_;
  Seconds clock_{};
};

inline CaseResult simulate(Client& server, const LoadCase& point, LoadPlan plan,
                           std::size_t contenders, Servers* launched = nullptr) {
  if (plan.prompts.typed.empty()) plan.api = "raw";
  plan.cases = {point};
  Secrets secrets;
  const std::vector<Endpoint> endpoints(contenders,
                                        Endpoint(plan, {"side", "localhost", {}}, {}, secrets));
  std::vector<ContenderResult> rows(contenders);
  for (std::size_t i = 0; i < contenders; ++i) rows[i].name = std::to_string(i);
  LoadState state(plan, rows);
  CaseRunner({plan, *make_workload(plan, endpoints), server, state, secrets, 1, {}, launched}, 0)
      .run();
  return case_result(plan, plan.cases[0], state.cases[0], {});
}

inline CaseResult simulate(Client& server, std::int64_t concurrency, const LoadPlan& plan) {
  return simulate(server, {concurrency, {}, "case", {}}, plan, 2);
}

inline LoadCase at_rate(double rate) { return {4096, rate, "case", {}}; }

inline std::string warning_of(const CaseResult& result, const std::string& code) {
  const auto found = std::ranges::find(result.warnings, code,
                                       [](const Warning& warning) { return warning.code.word(); });
  return found == result.warnings.end() ? "" : found->message;
}

}  // namespace infermeter::load
