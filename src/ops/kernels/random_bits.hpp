#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define INFERMETER_ANYWHERE __host__ __device__
#else
#define INFERMETER_ANYWHERE
#endif

// Random numbers are a function of their position, so that any thread can make any of them, and the
// reference can know an operand without reading it back.
namespace infermeter::ops {

/// These are the multipliers of MurmurHash3's finaliser.
inline constexpr std::uint32_t first_multiplier = 0x85EBCA6BU;
inline constexpr std::uint32_t second_multiplier = 0xC2B2AE35U;

INFERMETER_ANYWHERE inline std::uint32_t mix(std::uint32_t bits) {
  bits = (bits ^ (bits >> 16U)) * first_multiplier;
  bits = (bits ^ (bits >> 13U)) * second_multiplier;
  return bits ^ (bits >> 16U);
}

/// Returns what `random_bits` mixes. It rises by one from each index to the next.
INFERMETER_ANYWHERE inline std::uint32_t counter_at(std::uint32_t key, std::uint64_t index) {
  return static_cast<std::uint32_t>(index) + (key * 0x9E3779B9U);
}

INFERMETER_ANYWHERE inline std::uint32_t random_bits(std::uint32_t key, std::uint64_t index) {
  return mix(counter_at(key, index));
}

/// The value is exact in fp32 and lies in [-4, 4), which spans the bend of both activations.
INFERMETER_ANYWHERE inline float operand_value(std::uint32_t key, std::uint64_t index) {
  return (static_cast<float>(random_bits(key, index) >> 8U) * 0x1p-21F) - 4;
}

}  // namespace infermeter::ops
