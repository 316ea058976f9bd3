#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "plan/inputs.hpp"

namespace infermeter::convert {

/// Says on which of the user's rows int8 is calibrated.
struct Calibration {
  std::int64_t total = 0;          ///< The user gave this many rows.
  std::vector<std::int64_t> rows;  ///< They ascend, and are spread over all, which may be sorted.
  /// If the rows are to be kept apart from the check, these are the files that hold them.
  std::set<std::string> files;

  [[nodiscard]] bool is_kept_apart() const { return !files.empty(); }
};

/// `cases` has the inputs of each case, and the first is the one that calibrates.
[[nodiscard]] Calibration choose_calibration(std::span<const ResolvedInputs> cases);

/// Returns an input with the calibration's rows in place of one batch.
[[nodiscard]] Tensor calibration_input(InputRecipe recipe, const Calibration& calibration,
                                       std::uint64_t seed);

/// Leaves only the rows that `order` lists, of `total`, in the files of these `names` and in
/// `rows`.
void select_rows(const std::vector<std::int64_t>& order, std::int64_t total,
                 const std::set<std::string>& names, InputFiles& files, InputRows& rows);

/// Moves the calibration's rows to the ends of their files, as those are read, and of the lists in
/// `rows`. Nothing is copied, and each row keeps the name of its own place.
void keep_apart(const Calibration& calibration, InputFiles& files, InputRows& rows);

}  // namespace infermeter::convert
