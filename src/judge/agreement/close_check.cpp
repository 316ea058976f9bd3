#include "judge/agreement/close_check.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "judge/agreement/pairing.hpp"

namespace infermeter {
namespace {

/// A whole output of more values than this is not near zero by chance.
constexpr std::size_t few_values = 64;
/// A floor can stand in for the tolerance if it is this low, and rests on more than a few values.
constexpr double highest_floor = 0.05;
/// Within so many floors a contender agrees, and beyond so many it differs. Between them, chance
/// cannot be ruled out.
constexpr double floors_that_agree = 2;
constexpr double floors_that_differ = 10;
/// Outputs whose names change from call to call are remembered up to this number.
constexpr std::size_t most_outputs_kept = 10'000;

}  // namespace

CloseCheck::OutputHistory& CloseCheck::history_of(const Tensor& output) {
  const bool is_kept = outputs_.size() < most_outputs_kept || outputs_.contains(output.info.name);
  const auto [entry, is_new] = outputs_.try_emplace(is_kept ? output.info.name : "");
  if (is_new) order_.push_back(entry->first);
  return entry->second;
}

void CloseCheck::pass_over(std::string words) {
  if (not_compared_.size() < most_outputs_kept && std::ranges::count(not_compared_, words) == 0)
    not_compared_.push_back(std::move(words));
}

bool CloseCheck::add_floor(std::span<const Tensor> baseline, std::span<const Tensor> again) {
  const Pairing pairing = pair_outputs(baseline, again);
  std::optional<std::string> random;
  if (pairing.mismatch) {
    form_varies_ = true;
    random = "the form of its result changes";
  }
  for (const auto& [a, b] : pairing.pairs) {
    if (have_same_bytes(*a, *b) && a->info.shape == b->info.shape) continue;
    OutputHistory& history = history_of(*a);
    if (a->content != Content::numbers || !same_layout(*a, *b)) {
      history.too_random = true;
      random = fmt::format("output '{}' changes{}", a->info.name,
                           a->content == Content::numbers ? " its shape" : "");
      continue;
    }
    // Noise of over half the tolerance would cross it now and then.
    const Closeness found = measure_closeness(*a, *b, tolerance_ / floors_that_agree);
    if (!found.reason) continue;
    const bool measurable = found.finite && is_float(a->info.dtype) &&
                            found.finite_values > few_values && found.rel_l2 <= highest_floor;
    // Rare large changes, or changes in small channels, are not described by one floor.
    const double loosened = std::max(tolerance_, floors_that_agree * found.rel_l2);
    if (measurable && !measure_closeness(*a, *b, loosened).reason) {
      history.floor = std::max(history.floor, found.rel_l2);
    } else if (measure_closeness(*a, *b, tolerance_).reason) {
      history.too_random = true;
    } else {
      continue;
    }
    random = found.finite ? fmt::format("output '{}' changes by a relative error of {:.2g}",
                                        a->info.name, found.rel_l2)
                          : fmt::format("output '{}' changes", a->info.name);
  }
  if (!random_) random_ = random;
  return random.has_value();
}

CloseFinding CloseCheck::add(std::span<const Tensor> baseline, std::span<const Tensor> contender,
                             bool is_row, std::optional<std::int64_t> row, SharedOutputs& shared) {
  CloseFinding finding{.row = row};
  if (form_varies_) {
    pass_over("the baseline's result changes its form from call to call");
    return finding;
  }
  Pairing pairing = pair_outputs(baseline, contender);
  if (pairing.mismatch) finding.mismatch = plainly_wrong(*pairing.mismatch);
  for (std::string& words : pairing.not_compared) pass_over(std::move(words));
  for (const auto& [a, b] : pairing.pairs) {
    OutputHistory& history = history_of(*a);
    std::optional<std::string> mismatch;
    if (history.too_random) {
      pass_over(fmt::format("'{}' is random in the baseline", b->info.name));
    } else if (a->content == Content::numbers && !same_layout(*a, *b)) {
      mismatch = describe_layouts(*a, *b);
      note_figures({.finite = false}, row);
    } else if (shared.first_row && shared.names.contains(a->info.name)) {
      for (const auto& far : shared.first_row->far) {
        if (far.first == a->info.name) finding.far.push_back(far);
      }
    } else if (a->data.empty() && b->data.empty()) {
      history.gap = fmt::format("'{}' is empty", b->info.name);
    } else if (a->content == Content::numbers) {
      compare_numbers(*a, *b, is_row, finding);
    } else if (a->data != b->data) {
      mismatch = fmt::format("output '{}' is not equal to the baseline's", b->info.name);
    } else {
      history.compared = true;
    }
    if (mismatch && !finding.mismatch) finding.mismatch = plainly_wrong(*mismatch);
  }
  if (!shared.first_row) shared.first_row = finding;
  return finding;
}

void CloseCheck::compare_numbers(const Tensor& a, const Tensor& b, bool is_row,
                                 CloseFinding& finding) {
  OutputHistory& history = history_of(a);
  Closeness found = measure_closeness(a, b, std::max(tolerance_, floors_that_agree * history.floor),
                                      &history.channels);
  shared_nans_ += static_cast<std::int64_t>(found.shared_nans);
  if (found.finite && found.finite_values == 0 && found.shared_nans > 0) {
    history.gap = fmt::format("'{}' is all NaN on both sides", b.info.name);
    return;
  }
  history.compared = true;
  if (found.scale > 0 && std::isfinite(found.scale)) {
    history.log_scales += std::log(found.scale);
    ++history.scales;
  }
  if (found.reason && history.floor > 0 && found.finite &&
      found.rel_l2 <= floors_that_differ * history.floor) {
    pass_over(
        fmt::format("'{}' differs somewhat more than the baseline does from itself", b.info.name));
    found.reason.reset();
    found.doubts.clear();
  }
  note_figures(found, finding.row);
  if (!found.reason && found.doubts.empty()) return;
  if (!is_row && found.finite_values > few_values && found.scale_needed > 0)
    found.scale_needed = HUGE_VAL;
  finding.far.emplace_back(a.info.name, std::move(found));
}

void CloseCheck::note_figures(const Closeness& found, std::optional<std::int64_t> row) {
  Closeness& all = figures_ ? *figures_ : figures_.emplace();
  all.finite = all.finite && found.finite && std::isfinite(found.rel_l2) &&
               std::isfinite(found.max_abs) && std::isfinite(found.cosine);
  all.max_abs = std::max(all.max_abs, found.max_abs);
  all.rel_l2 = std::max(all.rel_l2, found.rel_l2);
  all.cosine = std::min(all.cosine, found.cosine);
  const std::pair rank{found.reason.has_value(), found.finite ? found.rel_l2 : HUGE_VAL};
  if (!found.worst || (all.worst && rank <= worst_rank_)) return;
  worst_rank_ = rank;
  all.worst = found.worst;
  all.worst->row = row;
}

RowVerdict CloseCheck::verdict(const CloseFinding& finding) const {
  if (finding.mismatch) return *finding.mismatch;
  RowVerdict worst{true};
  for (const auto& [name, found] : finding.far) {
    const double distance = found.finite ? found.rel_l2 : HUGE_VAL;
    if (!worst.agrees && !(distance > worst.distance)) continue;
    const auto known = outputs_.find(name);
    const OutputHistory* history = known != outputs_.end() ? &known->second : nullptr;
    // The geometric mean is not swayed by a few large rows.
    const double usual_scale = history != nullptr && history->scales > 1
                                   ? std::exp(history->log_scales / history->scales)
                                   : 0;
    if (found.reason && !(found.scale_needed <= usual_scale)) {
      worst = {false, distance, *found.reason, true, found.worst};
      continue;
    }
    const auto fault = std::ranges::find_if(found.doubts, [&](const SmallChannelDoubt& doubt) {
      return history != nullptr ? history->channels.confirms(doubt, tolerance_)
                                : doubt.stands_alone;
    });
    if (fault != found.doubts.end()) worst = {false, distance, fault->reason, true, fault->element};
  }
  return worst;
}

bool CloseCheck::is_too_random() const {
  return form_varies_ ||
         std::ranges::any_of(outputs_, [](auto& entry) { return entry.second.too_random; });
}

void CloseCheck::report(OutputCheck& check, bool name_gaps) const {
  Agreement& agreement = check.agreement;
  agreement.tolerance = tolerance_;
  check.random_baseline = random_;
  if (figures_) agreement.worst = figures_->worst;
  if (figures_ && figures_->finite) {
    agreement.max_abs = figures_->max_abs;
    agreement.rel_l2 = figures_->rel_l2;
    agreement.cosine = figures_->cosine;
  }
  for (const auto& [name, history] : outputs_) {
    if (history.floor > agreement.floor.value_or(0)) agreement.floor = history.floor;
  }
  if (!name_gaps) return;
  std::vector<std::string> gaps = not_compared_;
  for (const std::string& name : order_) {
    const OutputHistory& history = outputs_.at(name);
    if (history.gap && !history.compared) gaps.push_back(*history.gap);
  }
  if (figures_) check.shared_nans = shared_nans_;
  constexpr std::size_t most_named = 10;
  if (const std::size_t all = gaps.size(); all > most_named) {
    gaps.resize(most_named);
    gaps.push_back(fmt::format("{} more", all - most_named));
  }
  check.not_compared = std::move(gaps);
}

}  // namespace infermeter
