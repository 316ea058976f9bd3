#include "judge/agreement/tally.hpp"

#include <algorithm>
#include <cmath>

#include "base/limits.hpp"
#include "stats/paired_shares.hpp"

namespace infermeter {

void RowTally::add(RowFinding finding) {
  const bool agrees = finding.verdict.agrees;
  proves_ = proves_ || finding.verdict.proves;
  RowHistory generated;
  const auto index = static_cast<std::size_t>(finding.row.value_or(0));
  if (finding.row && index >= history_.size()) history_.resize(index + 1);
  RowHistory& history = finding.row ? history_[index] : generated;
  const RowHistory before = history;
  const bool is_known = before.agreed || before.differed;
  history = {before.agreed || agrees, before.differed || !agrees,
             before.repeated || (is_known && !finding.is_padding)};

  if (!is_known) {
    ++rows_;
    if (agrees && finding.verdict.proves) ++proving_;
    if (const auto right = finding.right) ++right_[(*right)[0] ? 1 : 0][(*right)[1] ? 1 : 0];
  }
  if (history.repeated && !before.repeated) ++repeated_;
  if (agrees || before.differed) return;
  ++differing_;
  if (before.agreed && !finding.is_padding && changed_++ == 0) first_change_ = finding;

  const auto distance = [](const RowFinding& one) {
    return std::isnan(one.verdict.distance) ? HUGE_VAL : one.verdict.distance;
  };
  const auto place = std::ranges::upper_bound(worst_, distance(finding), std::greater{}, distance);
  worst_.insert(place, std::move(finding));
  if (worst_.size() > limits::worst_rows) worst_.pop_back();
}

bool RowTally::reaches(double share) const {
  return static_cast<double>(agreeing()) >= (share * static_cast<double>(rows_)) - 1e-9;
}

bool RowTally::reaches_only_with_empty_rows(double share) const {
  return proving_ < agreeing() &&
         static_cast<double>(proving_) < share * static_cast<double>(proving_ + differing_);
}

const RowFinding* RowTally::unsteady() const {
  constexpr std::int64_t one_in = 50;
  return changed_ * one_in > repeated_ ? &*first_change_ : nullptr;
}

std::optional<Accuracy> RowTally::accuracy() const {
  const std::int64_t gained = right_[0][1];
  const std::int64_t lost = right_[1][0];
  const std::int64_t rows = right_[0][0] + gained + lost + right_[1][1];
  if (rows == 0) return std::nullopt;
  const auto share = [&](std::int64_t alone) {
    return static_cast<double>(right_[1][1] + alone) / static_cast<double>(rows);
  };
  return Accuracy{rows, share(lost), share(gained), paired_share_interval(gained, lost, rows)};
}

}  // namespace infermeter
