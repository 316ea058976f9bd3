#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/result.hpp"

namespace infermeter {

struct CaseGate {
  const CaseResult* one;
  const GateResult* gate;
};

/// The gates of all of a result's cases, into which it points.
class GateSummary {
 public:
  explicit GateSummary(const Result& result);

  /// The failed first, then the undecided.
  [[nodiscard]] std::span<const CaseGate> all() const { return gates_; }
  [[nodiscard]] std::span<const CaseGate> with(Outcome outcome) const;

  // These two are empty if there are no gates.
  /// For readers: "Gates: 1 failed, 19 passed".
  [[nodiscard]] std::string sentence() const;
  /// For logs, always in the same form: "gates: 19 pass, 1 fail, 0 undecided".
  [[nodiscard]] std::string log_line() const;

  /// What each gate with this outcome found.
  [[nodiscard]] std::vector<std::string> messages(Outcome outcome) const;

 private:
  std::vector<CaseGate> gates_;
  bool names_cases_;
};

}  // namespace infermeter
