#include "model/agreement_text.hpp"

#include <fmt/ranges.h>

namespace infermeter {
namespace {

/// A rule of the user's own goes by the name of its function.
std::string short_rule_name(const Agreement& agreement) {
  const std::string rule = agreement.rule.value_or("close");
  return rule.substr(rule.rfind(':') + 1);
}

}  // namespace

std::string describe_rows_agreeing(const Agreement& agreement) {
  if (!agreement.rows || !agreement.rows_agreeing) return {};
  if (agreement.rule == "close" && agreement.rows == agreement.rows_agreeing) return {};
  return fmt::format("{} {} of {}", short_rule_name(agreement),
                     format_count(*agreement.rows_agreeing), format_count(*agreement.rows));
}

std::string describe_extent(const Agreement& agreement) {
  if (!agreement.calls) return {};
  const std::string calls =
      fmt::format("{} call{}", format_count(*agreement.calls), agreement.calls == 1 ? "" : "s");
  const std::string floor =
      agreement.floor
          ? fmt::format(", against the baseline's own error of {:.2g}", *agreement.floor)
          : "";
  if (agreement.rule == "tokens" && agreement.rows && agreement.rows_agreeing) {
    return fmt::format("{} of {} replies are equal, or first part at a near-tie",
                       format_count(*agreement.rows_agreeing), format_count(*agreement.rows));
  }
  if (!agreement.rows || !agreement.rows_agreeing)
    return fmt::format("{} checked by {}{}", calls, short_rule_name(agreement), floor);
  return fmt::format("{} of {} {}rows agree by {}, in {}{}", format_count(*agreement.rows_agreeing),
                     format_count(*agreement.rows), agreement.generated == true ? "generated " : "",
                     short_rule_name(agreement), calls, floor);
}

std::string describe_accuracy(const Agreement& agreement) {
  if (!agreement.accuracy) return {};
  const auto& [rows, baseline, contender, ci95] = *agreement.accuracy;
  return fmt::format("{:.1f}% against {:.1f}% on {} row{}: {:+.1f} points [{:+.1f}, {:+.1f}]",
                     100 * contender, 100 * baseline, format_count(rows), rows == 1 ? "" : "s",
                     100 * (contender - baseline), 100 * ci95[0], 100 * ci95[1]);
}

std::string describe_worst_element(const Agreement& agreement) {
  if (!agreement.worst) return {};
  const WorstElement& worst = *agreement.worst;
  const auto value = [](std::optional<double> x) {
    return x ? fmt::format("{:.7g}", *x) : "no finite value";
  };
  return fmt::format("'{}' [{}]{}: {} against {}", worst.output, fmt::join(worst.index, ", "),
                     worst.row ? fmt::format(" of row {}", *worst.row) : "", value(worst.contender),
                     value(worst.baseline));
}

}  // namespace infermeter
