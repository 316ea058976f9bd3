#pragma once

#include <array>
#include <cstdint>

namespace infermeter {

/// Returns the 95% interval of the change in a share of `pairs`, of which `gained` succeed only the
/// second time and `lost` only the first. It is the score interval of T. Tango (Statistics in
/// Medicine 17, 1998, pages 891-908), which still has a width when few pairs or none differ.
[[nodiscard]] std::array<double, 2> paired_share_interval(std::int64_t gained, std::int64_t lost,
                                                          std::int64_t pairs);

}  // namespace infermeter
