#include <cmath>

#include "fake_bench.hpp"
#include "ops/efficiency.hpp"
#include "ops/kernels/random_bits.hpp"
#include "ops/reference.hpp"
#include "ops/soak.hpp"

namespace infermeter::ops {
namespace {

/// Checks a sigmoid whose very last element is off by `error`.
bool sigmoid_passes(std::size_t dim, double error) {
  const auto read_row = [&](std::size_t row) {
    std::vector<double> values(dim);
    for (std::size_t i = 0; i < dim; ++i)
      values[i] = 1 / (1 + std::exp(-operand_value(1, (row * dim) + i)));
    if (row == dim - 1) values.back() += error;
    return tensor_of("row", DType::fp32, values);
  };
  return check_result(Op::sigmoid, DType::fp32, dim, {1, 2}, read_row).agree;
}

TEST(Reference, CatchesOneWrongOrUnwrittenElementAtTheEdge) {
  for (const std::size_t dim : {1U, 7U, 4097U}) {
    EXPECT_TRUE(sigmoid_passes(dim, 0));
    EXPECT_FALSE(sigmoid_passes(dim, 0.001));
    EXPECT_FALSE(sigmoid_passes(dim, NAN));
  }
}

TEST(Reference, ConstantsAreNotRandom) {
  const auto halves = [](std::size_t) {
    return tensor_of("row", DType::fp32, std::vector(200, 0.5));
  };
  EXPECT_FALSE(check_result(Op::rand_device, DType::fp32, 200, {}, halves).agree);
}

CaseResult gpu_case(const char* op, std::int64_t dim, Seconds kernel) {
  CaseResult result;
  result.params = {{"op", op}, {"dim", dim}};
  ContenderResult& row = result.contenders.emplace_back();
  row.backend = "native";
  row.device = "cuda:0";
  row.precision = "bf16";
  row.metrics["kernel"].median = kernel.count();
  row.metrics["latency"].median = kernel.count() + 6e-6;
  return result;
}

TEST(Efficiency, HoldsRowsAgainstTheCopyThatLeavesTheCache) {
  std::array cases{gpu_case("copy", 1024, 1us), gpu_case("copy", 16384, 400us),
                   gpu_case("silu", 16384, 500us), gpu_case("matmul", 8192, 2ms),
                   gpu_case("h2d", 8192, 3ms)};
  add_efficiency(cases, 50 << 20);
  const auto of = [&](std::size_t i) {
    return cases.at(i).contenders[0].efficiency.value_or(Efficiency{});
  };
  EXPECT_TRUE(of(0).in_cache);
  EXPECT_FALSE(of(0).share);
  EXPECT_NEAR(of(2).share.value_or(0), 0.8, 1e-9);
  EXPECT_THAT((std::array{of(0).bound, of(2).bound, of(3).bound, of(4).bound}),
              ElementsAre("launch", "memory", "compute", "link"));
}

TEST(Soak, ReportsSlowdownThrottlingAndChangedResults) {
  FakeBench bench(1, [](const FakeBench::Call& call) { return call.now < 300s ? 80ms : 100ms; });
  bench.gpu_state.throttle_reasons = {{"hardware thermal"}};
  bench.worker_status.backend.details["changed_passes"] = std::int64_t{3};
  SoakRun soak({{}, 0}, 8, 600s, {});
  soak.run(bench, [] {});
  const CaseResult result = soak.result();
  EXPECT_NEAR(result.contenders[0].soak.value_or(Soak{}).slowdown.value_or(0), 0.2, 1e-6);
  EXPECT_THAT(codes_of(result), ElementsAre("throttled", "slowdown", "result-changed"));
}

}  // namespace
}  // namespace infermeter::ops
