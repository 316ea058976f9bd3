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

/// This gathers the gates of all of a result's cases. It points into the result.
class GateSummary {
 public:
  explicit GateSummary(const Result& result);

  /// The failed gates come first, and then the undecided.
  [[nodiscard]] std::span<const CaseGate> all() const { return gates_; }
  [[nodiscard]] std::span<const CaseGate> with(Outcome outcome) const;

  // These two are empty if there are no gates.
  /// Gives a sentence for readers, such as "Gates: 1 failed, 19 passed".
  [[nodiscard]] std::string sentence() const;
  /// Gives a line for logs, always in this form: "gates: 19 pass, 1 fail, 0 undecided".
  [[nodiscard]] std::string log_line() const;

  /// Returns what each gate with this outcome found.
  [[nodiscard]] std::vector<std::string> messages(Outcome outcome) const;

 private:
  std::vector<CaseGate> gates_;
  bool names_cases_;
};

}  // namespace infermeter
