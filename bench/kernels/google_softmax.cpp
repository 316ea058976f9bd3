// Times examples/kernels/softmax.cpp with Google Benchmark.
#include <algorithm>
#include <random>
#include <vector>

#include <benchmark/benchmark.h>

void softmax(const float* x, float* y, std::int64_t rows, std::int64_t columns);

static void rows_of_1024(benchmark::State& state) {
  std::vector<float> x(state.range() * 1024);
  std::vector<float> y(x.size());
  std::mt19937 random;
  std::ranges::generate(x, [&] { return std::normal_distribution<float>()(random); });
  for (auto _ : state) softmax(x.data(), y.data(), state.range(), 1024);
}

BENCHMARK(rows_of_1024)->Arg(1)->Arg(64);
BENCHMARK_MAIN();
