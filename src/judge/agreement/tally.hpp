#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "judge/agreement/rules.hpp"
#include "model/result.hpp"

namespace infermeter {

/// This is all that was found out about one row in one call.
struct RowFinding {
  std::optional<std::int64_t> row;  ///< It is absent if the input was generated.
  std::string name;
  std::string when;
  RowVerdict verdict;
  /// If the row has a true label, this says whether the baseline and the contender give it.
  std::optional<std::array<bool, 2>> right;
  /// The row fills up a batch. Other neighbours may round it otherwise, so it is no repeated call.
  bool is_padding = false;
};

/// Counts rows. One of the user's rows counts once, and agrees only if it does so every time.
class RowTally {
 public:
  void add(RowFinding finding);

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t agreeing() const { return rows_ - differing_; }
  [[nodiscard]] bool reaches(double share) const;
  [[nodiscard]] bool proves_anything() const { return proves_; }
  /// Tells whether it is only the empty rows that make so many agree.
  [[nodiscard]] bool reaches_only_with_empty_rows(double share) const;
  /// Returns the rows that disagree most, the worst first.
  [[nodiscard]] const std::vector<RowFinding>& worst() const { return worst_; }
  /// Returns a row that agreed in one call and not in another, if rounding cannot explain how many
  /// do. Only a few rows are checked while timing, so the share of all rows would hide them.
  [[nodiscard]] const RowFinding* unsteady() const;
  [[nodiscard]] std::optional<Accuracy> accuracy() const;

 private:
  struct RowHistory {
    bool agreed : 1 = false;
    bool differed : 1 = false;
    bool repeated : 1 = false;
  };

  std::vector<RowHistory> history_;
  std::int64_t rows_ = 0;
  std::int64_t differing_ = 0;
  std::int64_t proving_ = 0;  ///< These agreed at first, and were not empty.
  std::int64_t repeated_ = 0;
  std::int64_t changed_ = 0;
  std::optional<RowFinding> first_change_;
  bool proves_ = false;
  std::vector<RowFinding> worst_;
  /// The indices say whether the baseline and the contender give the true label.
  std::array<std::array<std::int64_t, 2>, 2> right_{};
};

/// The user's rows are counted apart from generated ones.
struct RowTallies {
  RowTally given;
  RowTally generated;

  void add(RowFinding finding) { (finding.row ? given : generated).add(std::move(finding)); }
};

}  // namespace infermeter
