#pragma once

#include "app/tune/candidates.hpp"
#include "model/result.hpp"

namespace infermeter::tune {

/// An entry is a set-up with all that the search has learned of it.
struct Entry {
  Setup setup;
  TuneCandidate record;
  std::size_t case_index = 0;
  bool is_decided = false;  ///< It has been tried, or passed over for good.
  /// This is what starting it and the baseline took, which each repeat of a confirmation pays.
  Seconds restart{};
  std::optional<CaseResult> last_bout;

  /// It is fit if it has run, and nothing speaks against its answers or its latency.
  [[nodiscard]] bool is_fit() const {
    return record.fate == Fate::winner || record.fate == Fate::best || record.fate == Fate::slower;
  }
  [[nodiscard]] double speedup() const { return record.speedup.value_or(0); }
  [[nodiscard]] bool is_narrowed() const;

  void drop(Fate fate, std::string reason);
  /// Takes in the figures of the bout's contender at `place`.
  void note_speed(const CaseResult& bout, std::size_t place);
  /// Drops the entry if the bout's last contender failed, was wrong or missed `slo`. Returns
  /// whether it is still fit.
  bool note_fitness(const CaseResult& bout, std::optional<Seconds> slo);
};

}  // namespace infermeter::tune
