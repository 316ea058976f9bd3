// The softmax of each row, with one block of threads for each.
#include <infermeter/kernel.hpp>

#ifndef BLOCK
#define BLOCK 256
#endif

/// Combines one value from each thread of the block, and gives the result to all of them.
template <class Combine>
__device__ float across_block(float value, Combine combine) {
  __shared__ float of_warps[BLOCK / 32];
  for (int distance = 16; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = of_warps[0];
  for (int warp = 1; warp < BLOCK / 32; ++warp) value = combine(value, of_warps[warp]);
  return value;
}

__global__ void softmax(const float* x, float* y, std::int64_t columns) {
  extern __shared__ float row[];
  x += blockIdx.x * columns;
  y += blockIdx.x * columns;
  float largest = -INFINITY;
#pragma unroll 8
  for (int i = threadIdx.x; i < columns; i += BLOCK) largest = fmaxf(largest, row[i] = x[i]);
  largest = across_block(largest, [](float a, float b) { return fmaxf(a, b); });
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += BLOCK) sum += row[i] = __expf(row[i] - largest);
#ifndef FORGET_OTHER_THREADS  // This define plants a mistake, for the check of outputs to find.
  sum = across_block(sum, [](float a, float b) { return a + b; });
#endif
  for (int i = threadIdx.x; i < columns; i += BLOCK) y[i] = row[i] / sum;
}

INFERMETER_KERNEL(mine)(const infermeter::Call& call) {
  const auto x = call.input(0);
  const std::int64_t columns = x.shape(-1);
  softmax<<<x.size() / columns, BLOCK, columns * sizeof(float), call.stream()>>>(
      x.as<float>(), call.output(0).as<float>(), columns);
}

// A call reads and writes four bytes for each element.
INFERMETER_SETUP(mine)(infermeter::Setup& setup) { setup.bytes(8 * setup.input(0).size()); }
