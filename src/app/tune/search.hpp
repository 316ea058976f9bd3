#pragma once

#include <deque>

#include "app/tune/entry.hpp"
#include "app/tune/tune_bench.hpp"

namespace infermeter::tune {

/// Finds the fastest set-up that is still right, within the budget, and measures it again.
class Search {
 public:
  /// `baseline` is what the baseline gave when it was measured alone.
  Search(const TunePlan& plan, std::vector<Setup> setups, CaseResult baseline, bool on_gpu,
         TuneBench& bench);

  /// Throws `Interrupted`, after which the result holds the best so far.
  void run();
  /// Returns the confirmation or, until there is one, the leader's last bout.
  [[nodiscard]] CaseResult result() const;
  /// Returns the winner or the best so far, or null if nothing beats the baseline.
  [[nodiscard]] const Entry* choice() const;

 private:
  [[nodiscard]] double score(const Entry& entry) const;
  /// Lists the fit entries that seem to beat the baseline, the best first.
  [[nodiscard]] std::vector<std::size_t> ranking() const;
  [[nodiscard]] double best_speedup() const;
  [[nodiscard]] Seconds confirming_time(const Entry& entry) const;
  [[nodiscard]] Seconds time_to_search() const;

  [[nodiscard]] std::optional<double> forecast(const Entry& entry) const;
  [[nodiscard]] bool passes_over(Entry& entry);
  [[nodiscard]] Entry* next_entry(Cost dearest);
  Entry& add_entry(Setup setup);
  [[nodiscard]] std::optional<CaseResult> hold(Bout bout, Entry& entry);
  void try_out(Entry& entry);

  void repair_wrong_entries();
  void repair(const Entry& wrong);
  void hold_playoff();
  void grow_batches();
  void confirm();

  const TunePlan& plan_;
  const Settings& baseline_;
  CaseResult alone_;
  bool on_gpu_;
  TuneBench& bench_;
  std::deque<Entry> entries_;
  std::optional<Seconds> quickest_screening_;  ///< It leaves out the timed rounds.
  std::set<std::string> repaired_;             ///< These kinds of arithmetic have had their repair.
  bool has_batches_ = false;  ///< The entries that count are now those with a batch size.
  bool is_finished_ = false;
  std::optional<CaseResult> confirmation_;
};

}  // namespace infermeter::tune
