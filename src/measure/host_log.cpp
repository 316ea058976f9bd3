#include "measure/host_log.hpp"

#include <algorithm>

#include "stats/distribution.hpp"

namespace infermeter {
namespace {

/// The kernel counts in hundredths of a second, so a shorter time says too little.
constexpr Seconds shortest_account{0.2};
/// A turn that loses less than this share has most of its calls unharmed.
constexpr double notable_loss = 0.1;
/// The host is busy if others use this share of the cores, or if they use this much of one core and
/// a contender has to wait.
constexpr double notable_load = 0.25;

}  // namespace

void HostLog::begin_repeat(Seconds now, const std::optional<CoreTimes>& times) {
  process_times_.clear();
  last_moment_ = now;
  last_times_ = times;
}

void HostLog::add_turn(std::size_t contender, const Contention& turn, Seconds now,
                         const std::optional<CoreTimes>& times) {
  Contention& total = totals_[contender];
  total.span += turn.span;
  total.preemptions += turn.preemptions;
  if (turn.waited) total.waited = total.waited.value_or(Seconds{}) + *turn.waited;

  Seconds lost = turn.waited.value_or(Seconds{});
  // A worker also runs a little between its turns, which only its running total shows.
  const Seconds own_before = turn.process_time - turn.caller_time - turn.others_time;
  Seconds& reading = process_times_.try_emplace(contender, own_before).first->second;
  const Seconds worked = turn.process_time - std::exchange(reading, turn.process_time);
  if (times && last_times_) {
    const Seconds stolen = times->stolen - last_times_->stolen;
    spent_.cores = times->cores;
    spent_.idle += times->idle - last_times_->idle;
    spent_.stolen += stolen;
    spent_.own += worked + times->own - last_times_->own;
    span_ += now - last_moment_;
    lost = std::max(lost, stolen / times->cores);
  }
  last_moment_ = now;
  last_times_ = times;
  if (turn.span > Seconds{}) lost_in_round_ = std::clamp(lost / turn.span, lost_in_round_, 1.0);
}

bool HostLog::end_round() {
  const double lost = std::exchange(lost_in_round_, 0);
  lost_in_rounds_.insert(std::ranges::upper_bound(lost_in_rounds_, lost), lost);
  return has_others() && lost > notable_loss + (3 * quantile(lost_in_rounds_, 0.25));
}

bool HostLog::has_others() const {
  const auto host = load();
  return host && host->others + (host->steal * static_cast<double>(host->cores)) > notable_loss;
}

std::optional<HostLoad> HostLog::load() const {
  if (span_ < shortest_account) return std::nullopt;
  const auto cores = static_cast<double>(spent_.cores);
  const double others = cores - ((spent_.idle + spent_.stolen + spent_.own) / span_);
  return HostLoad{spent_.cores, std::clamp(others, 0.0, cores),
                  std::clamp(spent_.stolen / span_ / cores, 0.0, 1.0)};
}

std::optional<Interference> HostLog::interference(std::size_t contender) const {
  const auto found = totals_.find(contender);
  if (found == totals_.end() || found->second.span <= Seconds{}) return std::nullopt;
  const Contention& total = found->second;
  return Interference{total.waited ? std::optional(*total.waited / total.span) : std::nullopt,
                      total.preemptions};
}

bool HostLog::is_busy() const {
  const auto host = load();
  if (!host) return false;
  const bool waits = std::ranges::any_of(totals_, [](const auto& entry) {
    return entry.second.waited > notable_loss * entry.second.span;
  });
  return host->steal > notable_loss ||
         host->others > notable_load * (waits ? 1 : static_cast<double>(host->cores));
}

}  // namespace infermeter
