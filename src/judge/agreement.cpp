#include "judge/agreement.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace infermeter {
namespace {

/// One wrong element hardly moves the L2 error of a large tensor, so it has a bound of its own:
/// this many tolerances of the largest value.
constexpr double element_allowance = 10;

struct Discrepancy {
  double max_abs = 0;
  double max_value = 0;
  double rel_l2 = 0;
  double cosine = 1;
  bool finite = true;  ///< Any value that is not finite is the same on both sides.
  std::size_t finite_values = 0;
  std::size_t shared_nans = 0;
};

Discrepancy measure(const Tensor& a, const Tensor& b) {
  Discrepancy result;
  double aa = 0;
  double bb = 0;
  double ab = 0;
  double dd = 0;
  for (std::size_t i = 0, n = a.scalars(); i < n; ++i) {
    const double x = a.get(i);
    const double y = b.get(i);
    if (std::isnan(x) && std::isnan(y)) {
      ++result.shared_nans;
      continue;
    }
    if (!std::isfinite(x) || !std::isfinite(y)) {
      result.finite = result.finite && x == y;  // Masked logits are infinite on purpose.
      continue;
    }
    ++result.finite_values;
    result.max_abs = std::max(result.max_abs, std::abs(x - y));
    result.max_value = std::max(result.max_value, std::abs(x));
    aa += x * x;
    bb += y * y;
    ab += x * y;
    dd += (x - y) * (x - y);
  }
  if (dd > 0) {
    result.rel_l2 = std::sqrt(dd / (aa > 0 ? aa : bb));
    result.cosine =
        aa > 0 && bb > 0 ? std::clamp(ab / std::sqrt(aa) / std::sqrt(bb), -1.0, 1.0) : 0;
  }
  return result;
}

/// Exporters turn scalars into one-element vectors, which is the same answer.
bool same_layout(const Tensor& a, const Tensor& b) {
  return a.scalars() == b.scalars() && (a.info.shape == b.info.shape || a.info.elements() == 1);
}

std::optional<std::string> why_different(const Tensor& a, const Tensor& b,
                                         const Discrepancy& difference, double tolerance) {
  if (!difference.finite) return "has NaN or infinite values on one side only";
  if (!is_float(a.info.dtype) && !is_float(b.info.dtype)) {
    const bool beyond_double = bits_of(a.info.dtype) == 64 && bits_of(b.info.dtype) == 64;
    const bool equal = difference.max_abs == 0 && (!beyond_double || a.data == b.data);
    return equal ? std::nullopt : std::optional<std::string>("has different integers");
  }
  if (!(difference.rel_l2 <= tolerance)) {
    return fmt::format("has a relative error of {:.2g}, above {:.2g}", difference.rel_l2,
                       tolerance);
  }
  if (difference.max_abs > element_allowance * tolerance * difference.max_value) {
    return fmt::format("has an element off by {:.2g}", difference.max_abs);
  }
  return std::nullopt;
}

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

class OutputChecker {
 public:
  explicit OutputChecker(double tolerance) { check_.agreement.tolerance = tolerance; }

  void differ(std::string reason) {
    if (!check_.agreement.reason) check_.agreement.reason = std::move(reason);
  }

  void pass_over(const Tensor& output, std::string_view why) {
    if (++passed_over_ <= most_outputs_named)
      check_.not_compared.push_back(fmt::format("'{}' {}", output.info.name, why));
  }

  void pass_over_unreadable(const Tensor& output) {
    const std::string_view kind(reinterpret_cast<const char*>(output.data.data()),
                                output.data.size());
    pass_over(output, fmt::format("is {}", kind));
  }

  /// The two lists must be equally long.
  void compare(const Outputs& baseline, Outputs contender) {
    const bool by_name = order_by_name(baseline, contender);
    for (std::size_t i = 0; i < baseline.size(); ++i) {
      const Tensor& a = *baseline[i];
      const Tensor& b = *contender[i];
      if (!by_name && misplaced(a, b)) {
        differ(fmt::format("it has output '{}' where the baseline has '{}'", b.info.name,
                           a.info.name));
      } else if (a.content == Content::unreadable || b.content == Content::unreadable) {
        pass_over_unreadable(b.content == Content::unreadable ? b : a);
      } else if (a.content != b.content) {
        differ(fmt::format("output '{}' holds numbers on one side only", b.info.name));
      } else if (a.content == Content::numbers) {
        compare_numbers(a, b);
      } else if (a.data != b.data) {
        differ(fmt::format("output '{}' is not equal to the baseline's", b.info.name));
      } else if (a.data.empty()) {
        pass_over(b, "is empty");
      }
    }
  }

  OutputCheck finish() && {
    Agreement& agreement = check_.agreement;
    agreement.agree = !agreement.reason && passed_over_ == 0;
    if (passed_over_ > most_outputs_named)
      check_.not_compared.push_back(fmt::format("{} more", passed_over_ - most_outputs_named));
    if (measured_ && worst_.finite) {
      agreement.max_abs = worst_.max_abs;
      agreement.rel_l2 = worst_.rel_l2;
      agreement.cosine = worst_.cosine;
    }
    return std::move(check_);
  }

 private:
  static constexpr std::size_t most_outputs_named = 10;

  void compare_numbers(const Tensor& a, const Tensor& b) {
    if (!same_layout(a, b)) {
      worst_.finite = false;
      differ(fmt::format("output '{}' is {} and the baseline's {}", b.info.name,
                         format_shape(b.info.shape), format_shape(a.info.shape)));
      return;
    }
    if (a.scalars() == 0) return pass_over(b, "is empty");
    const Discrepancy difference = measure(a, b);
    if (difference.finite && difference.finite_values == 0 && difference.shared_nans > 0)
      return pass_over(b, "is all NaN on both sides");
    measured_ = true;
    check_.shared_nans += static_cast<std::int64_t>(difference.shared_nans);
    worst_.finite = worst_.finite && difference.finite && std::isfinite(difference.rel_l2);
    worst_.max_abs = std::max(worst_.max_abs, difference.max_abs);
    worst_.rel_l2 = std::max(worst_.rel_l2, difference.rel_l2);
    worst_.cosine = std::min(worst_.cosine, difference.cosine);
    if (const auto why = why_different(a, b, difference, check_.agreement.tolerance))
      differ(fmt::format("output '{}' {}", b.info.name, *why));
  }

  OutputCheck check_;
  Discrepancy worst_;
  bool measured_ = false;
  std::size_t passed_over_ = 0;
};

template <class Keep>
Outputs outputs_where(std::span<const Tensor> outputs, Keep keep) {
  Outputs kept;
  for (const Tensor& output : outputs) {
    if (keep(output)) kept.push_back(&output);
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

double tolerance_for(std::string_view precision) {
  if (precision == "fp64") return 1e-9;
  if (precision == "tf32") return 1e-2;
  if (precision == "fp16") return 2e-2;
  if (precision == "bf16") return 8e-2;
  if (precision == "int8" || precision == "int4" || precision.starts_with("fp8") ||
      precision.starts_with("fp4")) {
    return 0.2;
  }
  return 1e-4;
}

OutputCheck check_outputs(std::span<const Tensor> baseline, std::span<const Tensor> contender,
                          double tolerance) {
  const auto any = [](const Tensor&) { return true; };
  const auto numbers = [](const Tensor& output) { return output.content == Content::numbers; };
  const auto unreadable = [](const Tensor& output) {
    return output.content == Content::unreadable;
  };
  OutputChecker checker(tolerance);
  if (baseline.size() == contender.size()) {
    checker.compare(outputs_where(baseline, any), outputs_where(contender, any));
  } else if (keeps_only_numbers(contender, baseline) || keeps_only_numbers(baseline, contender)) {
    checker.compare(outputs_where(baseline, numbers), outputs_where(contender, numbers));
    for (const Tensor& output : baseline.size() > contender.size() ? baseline : contender) {
      if (!numbers(output)) checker.pass_over(output, "is on one side only");
    }
  } else if (std::ranges::any_of(baseline, unreadable) ||
             std::ranges::any_of(contender, unreadable)) {
    // What cannot be read may hold any number of outputs, so the rest cannot be paired.
    for (const auto side : {baseline, contender}) {
      for (const Tensor* output : outputs_where(side, unreadable))
        checker.pass_over_unreadable(*output);
    }
  } else {
    checker.differ(
        fmt::format("it has {} outputs and the baseline {}", contender.size(), baseline.size()));
  }
  OutputCheck check = std::move(checker).finish();
  check.agreement.agree = check.agreement.agree && !baseline.empty();
  return check;
}

}  // namespace infermeter
