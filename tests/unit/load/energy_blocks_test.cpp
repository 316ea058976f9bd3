// These tests look at what the blocks for energy send to simulated servers, and what they count.
#include <set>

#include "load/simulated_server.hpp"

namespace infermeter::load {
namespace {

/// Stands for launched servers that draw 200 W and take 100 ms, and notes their requests.
class MeteredServers final : public Client, public Servers {
 public:
  CpuUse run(const Block& block, const Sink& sink) override {
    return server_.run(block, [&](RequestOutcome& outcome) {
      std::string request;
      block.write_request(outcome.position, 0, request);
      if (block.list->contender == 0 && (metering_ || !block.list->warm_up))
        (metering_ ? metered : timed).push_back(request);
      return sink(outcome);
    });
  }
  void close_connections() override {}
  [[nodiscard]] bool run_alone() const override { return false; }
  bool start_for(std::size_t /*contender*/, std::int64_t /*repeat*/) override { return false; }
  double watts_within(std::size_t /*contender*/, const std::function<Stretch()>& work) override {
    metering_ = true;
    work();
    return 200;
  }
  void describe(std::size_t /*contender*/, ContenderResult& /*row*/) override {}

  CaseResult measure(const std::vector<std::string>& prompts, std::int64_t requests) {
    LoadPlan plan;
    plan.api = "chat";
    plan.prompts.typed = prompts;
    plan.requests = requests;
    plan.measures_energy = true;
    plan.reads_server_metrics = false;
    return simulate(*this, {1, {}, "case", {}}, plan, 2, this);
  }

  std::vector<std::string> timed;
  std::vector<std::string> metered;

 private:
  SimulatedServer server_{1, [](Seconds) { return 100ms; }};
  bool metering_ = false;
};

TEST(EnergyBlocks, APromptThatWasRepeatedIsRepeatedAsItIs) {
  MeteredServers servers;
  const CaseResult result = servers.measure({"one"}, 20);
  EXPECT_NEAR(result.contenders[0].metrics.at("energy").median, 20, 1e-6);
  EXPECT_THAT(servers.metered, testing::Each(servers.timed.at(0)));
}

TEST(EnergyBlocks, PromptsThatWereNewStayNewAndAreAllUsed) {
  std::vector<std::string> prompts(100);
  for (std::size_t i = 0; i < prompts.size(); ++i) prompts[i] = fmt::format("row {}.", i);
  MeteredServers servers;
  servers.measure(prompts, 20);
  std::set<std::string> all(servers.timed.begin(), servers.timed.end());
  all.insert(servers.metered.begin(), servers.metered.end());
  EXPECT_GT(servers.metered.size(), 2 * prompts.size());
  EXPECT_EQ(all.size(), servers.timed.size() + servers.metered.size());
  EXPECT_THAT(servers.metered.at(0), HasSubstr("\"row 20.\""));
  for (const std::string& prompt : prompts)
    EXPECT_THAT(servers.metered, testing::Contains(HasSubstr(prompt)));
}

}  // namespace
}  // namespace infermeter::load
