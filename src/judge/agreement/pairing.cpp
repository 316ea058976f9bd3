#include "judge/agreement/pairing.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include <fmt/format.h>

namespace infermeter {
namespace {

using Outputs = std::vector<const Tensor*>;

/// Puts `contender` in the order of `baseline`, if the two have the same names.
bool order_by_name(const Outputs& baseline, Outputs& contender) {
  std::map<std::string_view, const Tensor*> named;
  for (const Tensor* output : contender) named[output->info.name] = output;
  Outputs ordered;
  for (const Tensor* output : baseline) {
    const auto found = named.extract(output->info.name);
    if (!found) return false;
    ordered.push_back(found.mapped());
  }
  contender = std::move(ordered);
  return true;
}

/// A tuple may stand for a dict, but two dicts must have the same keys, and two lists one layout.
bool misplaced(const Tensor& a, const Tensor& b) {
  const auto container = [](const std::string& step) { return step[0]; };
  return a.path != b.path && std::ranges::equal(a.path, b.path, {}, container, container);
}

std::string describe_unreadable(const Tensor& output) {
  return fmt::format(
      "'{}' is {}", output.info.name,
      std::string_view(reinterpret_cast<const char*>(output.data.data()), output.data.size()));
}

/// The two lists must be equally long.
Pairing pair_lists(const Outputs& baseline, Outputs contender) {
  Pairing pairing;
  const auto mismatch = [&](std::string reason) {
    if (!pairing.mismatch) pairing.mismatch = std::move(reason);
  };
  const bool by_name = order_by_name(baseline, contender);
  for (std::size_t i = 0; i < baseline.size(); ++i) {
    const Tensor& a = *baseline[i];
    const Tensor& b = *contender[i];
    if (!by_name && misplaced(a, b)) {
      mismatch(
          fmt::format("it has output '{}' where the baseline has '{}'", b.info.name, a.info.name));
    } else if (a.content == Content::unreadable || b.content == Content::unreadable) {
      pairing.not_compared.push_back(describe_unreadable(b.content == Content::unreadable ? b : a));
    } else if (a.content != b.content) {
      mismatch(fmt::format("output '{}' holds numbers on one side only", b.info.name));
    } else {
      pairing.pairs.push_back({&a, &b});
    }
  }
  return pairing;
}

Outputs outputs_holding(std::span<const Tensor> outputs, std::optional<Content> content) {
  Outputs kept;
  for (const Tensor& output : outputs) {
    if (!content || output.content == content) kept.push_back(&output);
  }
  return kept;
}

/// Says whether `flat` could be `whole` after an export, which keeps only the tensors of a result.
bool keeps_only_numbers(std::span<const Tensor> flat, std::span<const Tensor> whole) {
  const auto is_plain = [](const Tensor& output) {
    return output.content == Content::numbers && output.path.empty();
  };
  return !flat.empty() && std::ranges::all_of(flat, is_plain) &&
         std::ranges::count(whole, Content::numbers, &Tensor::content) == std::ssize(flat);
}

}  // namespace

Pairing pair_outputs(std::span<const Tensor> baseline, std::span<const Tensor> contender) {
  if (baseline.size() == contender.size())
    return pair_lists(outputs_holding(baseline, {}), outputs_holding(contender, {}));
  Pairing pairing;
  if (keeps_only_numbers(contender, baseline) || keeps_only_numbers(baseline, contender)) {
    pairing = pair_lists(outputs_holding(baseline, Content::numbers),
                         outputs_holding(contender, Content::numbers));
    for (const Tensor& output : baseline.size() > contender.size() ? baseline : contender) {
      if (output.content != Content::numbers)
        pairing.not_compared.push_back(fmt::format("'{}' is on one side only", output.info.name));
    }
    return pairing;
  }
  // What cannot be read may hold any number of outputs, so the rest cannot be paired.
  for (const auto side : {baseline, contender}) {
    for (const Tensor* output : outputs_holding(side, Content::unreadable))
      pairing.not_compared.push_back(describe_unreadable(*output));
  }
  if (pairing.not_compared.empty()) {
    pairing.mismatch =
        fmt::format("it has {} outputs and the baseline {}", contender.size(), baseline.size());
  }
  return pairing;
}

const Tensor* partner_of(const Tensor& output, std::span<const Tensor> baseline,
                         std::span<const Tensor> contender) {
  const Outputs theirs = outputs_holding(contender, output.content);
  for (const Tensor* other : theirs) {
    if (other->info.name == output.info.name) return other;
  }
  const Outputs own = outputs_holding(baseline, output.content);
  const auto place = static_cast<std::size_t>(std::ranges::find(own, &output) - own.begin());
  return place < theirs.size() ? theirs[place] : nullptr;
}

bool have_same_bytes(const Tensor& a, const Tensor& b) {
  // The vectors' own comparison goes byte by byte.
  return a.data.size() == b.data.size() &&
         (a.data.empty() || std::memcmp(a.data.data(), b.data.data(), a.data.size()) == 0);
}

bool same_layout(const Tensor& a, const Tensor& b) {
  return a.scalars() == b.scalars() && (a.info.shape == b.info.shape || a.info.elements() == 1);
}

std::string describe_layouts(const Tensor& baseline, const Tensor& contender) {
  return fmt::format("output '{}' is {} and the baseline's {}", contender.info.name,
                     format_shape(contender.info.shape), format_shape(baseline.info.shape));
}

}  // namespace infermeter
