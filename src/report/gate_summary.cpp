#include "report/gate_summary.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"

namespace infermeter {
namespace {

constexpr std::array<std::pair<Outcome, const char*>, 3> worst_first{
    {{Outcome::fail, "failed"}, {Outcome::undecided, "undecided"}, {Outcome::pass, "passed"}}};

}  // namespace

GateSummary::GateSummary(const Result& result) : names_cases_(result.cases.size() > 1) {
  for (const auto& [outcome, word] : worst_first) {
    for (const CaseResult& one : result.cases) {
      if (!one.gates) continue;
      for (const GateResult& gate : *one.gates) {
        if (gate.outcome == outcome) gates_.push_back({&one, &gate});
      }
    }
  }
}

std::span<const CaseGate> GateSummary::with(Outcome outcome) const {
  const auto has_it = [&](const CaseGate& one) { return one.gate->outcome == outcome; };
  const auto first = std::ranges::find_if(gates_, has_it);
  return {first, std::find_if_not(first, gates_.end(), has_it)};
}

std::string GateSummary::sentence() const {
  std::vector<std::string> parts;
  for (const auto& [outcome, word] : worst_first) {
    if (!with(outcome).empty()) parts.push_back(fmt::format("{} {}", with(outcome).size(), word));
  }
  return parts.empty() ? "" : "Gates: " + join(parts, ", ");
}

std::string GateSummary::log_line() const {
  if (gates_.empty()) return {};
  return fmt::format("gates: {} pass, {} fail, {} undecided\n", with(Outcome::pass).size(),
                     with(Outcome::fail).size(), with(Outcome::undecided).size());
}

std::vector<std::string> GateSummary::messages(Outcome outcome) const {
  std::vector<std::string> texts;
  for (const auto& [one, gate] : with(outcome)) {
    texts.push_back(
        fmt::format("{}{} ({})", names_cases_ ? one->name + ": " : "", gate->message, gate->gate));
  }
  return texts;
}

}  // namespace infermeter
