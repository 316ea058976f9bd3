#include "judge/agreement/repeated_outputs.hpp"

#include <optional>
#include <string_view>

namespace infermeter {
namespace {

/// Labels and other integers may rightly stay the same, so only fractions count.
std::optional<std::size_t> digest_of_fractions(std::span<const Tensor> outputs) {
  std::optional<std::size_t> digest;
  for (const Tensor& output : outputs) {
    if (output.content != Content::numbers || !is_float(output.info.dtype) || output.data.empty())
      continue;
    const std::string_view bytes(reinterpret_cast<const char*>(output.data.data()),
                                 output.data.size());
    digest = (31 * digest.value_or(0)) + std::hash<std::string_view>{}(bytes);
  }
  return digest;
}

}  // namespace

void RepeatedOutputs::add(std::span<const Tensor> baseline, std::span<const Tensor> contender,
                          bool is_unseen) {
  const auto theirs = digest_of_fractions(baseline);
  const auto own = digest_of_fractions(contender);
  if (!theirs || !own) return;
  const bool baseline_is_new = baseline_digests_.insert(*theirs).second;
  const bool contender_is_new = contender_digests_.insert(*own).second;
  if (!is_unseen || !baseline_is_new) return;
  ++chances_;
  if (!contender_is_new) ++repeats_;
}

}  // namespace infermeter
