#include "ops/ranks.hpp"

#include <cmath>
#include <set>

#include "base/random.hpp"
#include "base/text.hpp"
#include "cluster/cluster.hpp"
#include "support.hpp"
#include "sys/interrupt.hpp"

namespace infermeter {
namespace {

/// A rank whose operations take `factors` times the usual, with 2% of noise on each case.
ops::RankResult rank_with(const std::string& gpu, const std::map<std::string, double>& factors,
                          Random& random) {
  ops::RankResult rank{"node", {.complete = true}};
  rank.result.environment.gpus.push_back({"cuda:0", gpu});
  for (const std::string op : {"silu", "matmul", "h2d"}) {
    for (const std::int64_t dim : {1, 2, 3}) {
      ContenderResult row{"native", "native", "ops", {}, "cuda:0", Status::ok};
      const double level =
          (factors.contains(op) ? factors.at(op) : 1) * std::exp(0.02 * random.normal());
      for (std::int64_t i = 0; i < 10; ++i) {
        const double time = level * std::exp(0.02 * random.normal());
        row.metrics["latency"].rounds.push_back({i, 0, 1, time, time});
      }
      rank.result.cases.push_back({.name = op + std::to_string(dim),
                                   .params = {{"op", op}, {"dim", dim}},
                                   .kind = CaseKind::ops,
                                   .contenders = {row}});
    }
  }
  return rank;
}

std::set<std::string> named_in(const std::vector<ops::RankResult>& ranks) {
  std::set<std::string> named;
  for (const CaseResult& one : ops::merge_ranks(ranks).cases) {
    for (const Warning& warning : one.warnings)
      named.insert(warning.code.word() + " " + warning.message.substr(0, 6));
  }
  return named;
}

TEST(Ranks, ASlowDeviceOrLinkIsNamedAmongItsLikeOnly) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    std::vector<ops::RankResult> ranks;
    ranks.reserve(8);
    for (int i = 0; i < 8; ++i) ranks.push_back(rank_with("H100", {}, random));
    ranks[7] = rank_with("A10", {{"matmul", 6}}, random);
    EXPECT_THAT(named_in(ranks), testing::IsEmpty());
    ranks[2] = rank_with("H100", {{"matmul", 1.3}}, random);
    ranks[5] = rank_with("H100", {{"h2d", 2}}, random);
    EXPECT_THAT(named_in(ranks), testing::ElementsAre("slow-device rank 2", "slow-link rank 5"));
  }
}

TEST(Ranks, ThreadsConferInOrderAndAllStopWhenOneFails) {
  const auto part = [](Cluster& rank) {
    EXPECT_EQ(rank.confer(std::to_string(rank.rank()), [](auto& all) { return join(all, ""); }),
              "0123");
    if (rank.rank() == 2) reject("no such GPU");
    rank.confer({});
  };
  EXPECT_THAT(refusal([&] {
                run_as_threads(4, part);
                return 0;
              }),
              HasSubstr("no such GPU"));
  EXPECT_FALSE(interrupt_pending());
}

}  // namespace
}  // namespace infermeter
