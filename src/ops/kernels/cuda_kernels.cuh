#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "ops/kernels/kernels.hpp"
#include "ops/kernels/random_bits.hpp"

namespace infermeter::ops {

/// A pack has sixteen bytes, which is the widest load.
template <class T>
struct alignas(16) Pack {
  static constexpr int size = 16 / sizeof(T);
  T at[size];
};

/// Packs are moved as integers; otherwise the compiler splits those of 16-bit types.
template <class T>
__device__ Pack<T> load_pack(const T* base, size_t index) {
  const uint4 bits = __ldg(reinterpret_cast<const uint4*>(base) + index);
  Pack<T> pack;
  memcpy(&pack, &bits, sizeof bits);
  return pack;
}

template <class T>
__device__ void store_pack(T* base, size_t index, const Pack<T>& pack) {
  uint4 bits;
  memcpy(&bits, &pack, sizeof bits);
  reinterpret_cast<uint4*>(base)[index] = bits;
}

/// Applies `function` to neighbours together, since the hardware rounds two values at once.
template <class T, class Function>
__device__ Pack<T> map_pack(Pack<T> pack, Function function) {
#pragma unroll
  for (int i = 0; i < Pack<T>::size; i += 2) {
    const float first = function(static_cast<float>(pack.at[i]));
    const float second = function(static_cast<float>(pack.at[i + 1]));
    if constexpr (std::is_same_v<T, __nv_bfloat16>) {
      reinterpret_cast<__nv_bfloat162&>(pack.at[i]) = __floats2bfloat162_rn(first, second);
    } else if constexpr (std::is_same_v<T, __half>) {
      reinterpret_cast<__half2&>(pack.at[i]) = __floats2half2_rn(first, second);
    } else {
      pack.at[i] = first;
      pack.at[i + 1] = second;
    }
  }
  return pack;
}

struct Silu {
  __device__ float operator()(float x) const { return __fdividef(x, 1 + __expf(-x)); }
};

struct Sigmoid {
  __device__ float operator()(float x) const { return __fdividef(1, 1 + __expf(-x)); }
};

/// Each thread loads `packs` packs before it computes, which keeps the memory system busy.
template <int packs, class T, class Function>
__global__ void activation(const T* __restrict__ in, T* __restrict__ out, size_t count,
                           Function function) {
  const size_t whole = count / Pack<T>::size;
  const size_t first = (static_cast<size_t>(blockIdx.x) * blockDim.x * packs) + threadIdx.x;
  Pack<T> held[packs];
#pragma unroll
  for (int i = 0; i < packs; ++i) {
    if (const size_t at = first + (i * blockDim.x); at < whole) held[i] = load_pack(in, at);
  }
#pragma unroll
  for (int i = 0; i < packs; ++i) {
    if (const size_t at = first + (i * blockDim.x); at < whole)
      store_pack(out, at, map_pack(held[i], function));
  }
  if (const size_t at = (whole * Pack<T>::size) + first; first < Pack<T>::size && at < count) {
    out[at] = static_cast<T>(function(static_cast<float>(in[at])));
  }
}

/// Returns the factor that gives a row unit length, from each thread's share of its squares. Blocks
/// are whole warps.
__device__ inline float inverse_norm(float squares) {
  __shared__ float by_warp[32];
  const auto sum_of_warp = [](float value) {
    for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
    return value;
  };
  const unsigned lane = threadIdx.x % 32;
  squares = sum_of_warp(squares);
  if (lane == 0) by_warp[threadIdx.x / 32] = squares;
  __syncthreads();
  squares = sum_of_warp(lane < blockDim.x / 32 ? by_warp[lane] : 0);
  return rsqrtf(fmaxf(squares, normalize_epsilon * normalize_epsilon));
}

/// Each block takes one row, which stays in registers and so is read only once.
template <int packs, class T>
__global__ void __launch_bounds__(1024)
    normalize_held(const T* __restrict__ in, T* __restrict__ out, unsigned row_packs) {
  const size_t row = static_cast<size_t>(blockIdx.x) * row_packs;
  Pack<T> held[packs] = {};
#pragma unroll
  for (int i = 0; i < packs; ++i) {
    if (const unsigned at = threadIdx.x + (i * blockDim.x); at < row_packs)
      held[i] = load_pack(in, row + at);
  }
  float squares = 0;
#pragma unroll
  for (const Pack<T>& pack : held) {
#pragma unroll
    for (const T& x : pack.at)
      squares = fmaf(static_cast<float>(x), static_cast<float>(x), squares);
  }
  const float factor = inverse_norm(squares);
#pragma unroll
  for (int i = 0; i < packs; ++i) {
    if (const unsigned at = threadIdx.x + (i * blockDim.x); at < row_packs) {
      store_pack(out, row + at, map_pack(held[i], [=](float x) { return x * factor; }));
    }
  }
}

/// This serves rows that are not whole packs or are too long to hold. The second read comes from
/// the cache.
template <class T>
__global__ void normalize_reread(const T* __restrict__ in, T* __restrict__ out, size_t dim) {
  const size_t row = blockIdx.x * dim;
  float squares = 0;
#pragma unroll 8
  for (size_t i = threadIdx.x; i < dim; i += blockDim.x) {
    const auto x = static_cast<float>(in[row + i]);
    squares = fmaf(x, x, squares);
  }
  const float factor = inverse_norm(squares);
#pragma unroll 8
  for (size_t i = threadIdx.x; i < dim; i += blockDim.x)
    out[row + i] = static_cast<T>(static_cast<float>(in[row + i]) * factor);
}

template <class T>
__global__ void operand(T* out, size_t count, std::uint32_t key) {
  const size_t at = (static_cast<size_t>(blockIdx.x) * blockDim.x) + threadIdx.x;
  if (at < count) out[at] = static_cast<T>(operand_value(key, at));
}

/// Each draw has as many random bits as `T` holds, so none rounds up to 1. The bits fill the
/// fraction of a number in [1, 2), which is cheaper than converting an integer.
template <class T>
__global__ void uniform(T* out, size_t count, std::uint32_t key) {
  constexpr int digits = std::is_same_v<T, float> ? 23 : (std::is_same_v<T, __half> ? 11 : 8);
  constexpr int per_word = 4 / sizeof(T);
  constexpr std::uint32_t fraction = ((1U << digits) - 1) << (23 - digits);
  const size_t pack_index = (static_cast<size_t>(blockIdx.x) * blockDim.x) + threadIdx.x;
  Pack<T> pack;
#pragma unroll
  for (int i = 0; i < Pack<T>::size; ++i) {
    const std::uint32_t bits = random_bits(key, (4 * pack_index) + (i / per_word));
    const std::uint32_t own = i % per_word == 0 ? bits >> 9U : bits << 7U;
    pack.at[i] = static_cast<T>(__uint_as_float((own & fraction) | 0x3F800000U) - 1);
  }
  const size_t first = pack_index * Pack<T>::size;
  if (first + Pack<T>::size <= count) return store_pack(out, pack_index, pack);
#pragma unroll
  for (int i = 0; i < Pack<T>::size; ++i) {
    if (first + i < count) out[first + i] = pack.at[i];
  }
}

/// `flag` is never set in practice, but the compiler cannot know that, and so keeps the loads.
__global__ void infermeter_untimed_evict(const uint4* scratch, size_t count, unsigned* flag) {
  const size_t at = (static_cast<size_t>(blockIdx.x) * blockDim.x) + threadIdx.x;
  if (at >= count) return;
  const uint4 bits = __ldcg(scratch + at);
  if ((bits.x ^ bits.y) == 1 && (bits.z ^ bits.w) == 2) *flag = 1;
}

__global__ void infermeter_untimed_compare(const unsigned short* a, const unsigned short* b,
                                           size_t count, unsigned* flag) {
  const size_t at = (static_cast<size_t>(blockIdx.x) * blockDim.x) + threadIdx.x;
  if (at < count && a[at] != b[at]) *flag = 1;
}

}  // namespace infermeter::ops
