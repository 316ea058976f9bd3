#pragma once

#include <chrono>
#include <cstddef>

/// Every bound on what users may bring.
namespace infermeter::limits {

inline constexpr std::size_t contenders = 256;
inline constexpr std::size_t cases = 10'000;
inline constexpr std::size_t tensor_rank = 32;
inline constexpr int json_depth = 64;
inline constexpr std::chrono::hours duration{24 * 366};
/// Raw samples kept for one metric; a histogram takes over beyond them.
inline constexpr std::size_t raw_samples = 10'000;

}  // namespace infermeter::limits
