#include "judge/agreement/rules.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "judge/agreement/pairing.hpp"

namespace infermeter {
namespace {

constexpr std::array<AgreementRule, 5> agreement_rules{{
    {"labels", same_labels, true},
    {"top5", same_top5, true},
    {"cosine", same_direction},
    {"boxes", same_boxes},
    {"psnr", same_picture},
}};

}  // namespace

const AgreementRule* find_rule(std::string_view name) {
  const auto* found = std::ranges::find(agreement_rules, name, &AgreementRule::name);
  return found == agreement_rules.end() ? nullptr : found;
}

std::optional<std::string> file_of_rule(std::string_view name) {
  const auto colon = name.rfind(':');
  if (colon == std::string_view::npos || colon + 1 == name.size() ||
      !name.substr(0, colon).ends_with(".py"))
    return std::nullopt;
  return std::string(name.substr(0, colon));
}

std::string parse_rule(std::string_view text, std::string_view what) {
  if (file_of_rule(text)) return std::string(text);
  std::string name = lower(text);
  if (name == close_rule || find_rule(name) != nullptr) return name;
  if (text.ends_with(".py") || text.ends_with(".py:"))
    reject_value(what, text, "names no function; write it as file.py:NAME");
  std::vector<std::string> names{std::string(close_rule)};
  for (const AgreementRule& rule : agreement_rules) names.emplace_back(rule.name);
  names.emplace_back("file.py:NAME");
  reject_choice(what, text, names);
}

bool is_named(const Tensor& output, std::initializer_list<const char*> words) {
  const std::string name = lower(output.info.name);
  return std::ranges::any_of(words, [&](const char* word) { return contains(name, word); });
}

void reject_rule(std::string_view rule, std::string_view wanted, std::span<const Tensor> outputs) {
  constexpr std::size_t most = 5;
  std::vector<std::string> found;
  for (const Tensor& output : outputs.first(std::min(outputs.size(), most))) {
    found.push_back(output.content == Content::numbers
                        ? fmt::format("'{}' of {} {}", output.info.name,
                                      format_shape(output.info.shape), name_of(output.info.dtype))
                        : fmt::format("'{}', which holds no numbers", output.info.name));
  }
  if (outputs.size() > most) found.push_back(fmt::format("{} more", outputs.size() - most));
  reject_at({"--agree"},
            "--agree {} needs {}, but for one row the baseline gives {}. Choose another rule, or "
            "write your own as --agree file.py:NAME",
            rule, wanted, found.empty() ? "nothing" : join(found, ", "));
}

RowVerdict plainly_wrong(std::string reason) {
  return {false, std::numeric_limits<double>::infinity(), std::move(reason)};
}

RowVerdict worst_of_outputs(const RowOutputs& row, std::span<const Tensor* const> chosen,
                            RowVerdict (*judge)(const RowOutputs&, const Tensor&, const Tensor&)) {
  RowVerdict worst{.agrees = true, .proves = false};
  for (const Tensor* output : chosen) {
    const Tensor* partner = partner_of(*output, row.baseline, row.contender);
    RowVerdict verdict =
        partner != nullptr
            ? judge(row, *output, *partner)
            : plainly_wrong(fmt::format("it has nothing for output '{}'", output->info.name));
    if (verdict.agrees) {
      worst.proves = worst.proves || verdict.proves;
    } else if (worst.agrees || verdict.distance > worst.distance) {
      worst = std::move(verdict);
    }
  }
  return worst;
}

}  // namespace infermeter
