#include "stats/paired_shares.hpp"

#include <algorithm>
#include <cmath>

namespace infermeter {

std::array<double, 2> paired_share_interval(std::int64_t gained, std::int64_t lost,
                                            std::int64_t pairs) {
  constexpr double z = 1.959963984540054;
  const auto b = static_cast<double>(gained);
  const auto c = static_cast<double>(lost);
  const auto n = static_cast<double>(pairs);
  const auto is_plausible = [&](double change) {
    // The likeliest chance of a loss, given this change, is the root of a quadratic.
    const double linear = (((2 * n) - b + c) * change) - b - c;
    const double square = (linear * linear) + (8 * n * c * change * (1 - change));
    const double loss = (std::sqrt(std::max(square, 0.0)) - linear) / (4 * n);
    const double variance = n * ((2 * loss) + (change * (1 - change)));
    return std::abs(b - c - (n * change)) <= z * std::sqrt(std::max(variance, 0.0));
  };
  const auto bound_towards = [&](double outside) {
    double inside = (b - c) / n;
    for (int step = 0; step < 50; ++step) {
      const double middle = (inside + outside) / 2;
      (is_plausible(middle) ? inside : outside) = middle;
    }
    return inside;
  };
  return {bound_towards(-1), bound_towards(1)};
}

}  // namespace infermeter
