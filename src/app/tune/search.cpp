#include "app/tune/search.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "formats/archive.hpp"
#include "measure/energy_pass.hpp"
#include "model/lookups.hpp"

namespace infermeter::tune {
namespace {

/// A few rounds cannot tell a candidate within this share of the leader's speed from the leader.
constexpr double close_to_the_leader = 0.85;
constexpr std::size_t most_finalists = 3;
constexpr std::size_t most_repairs = 2;
/// Changes may do so much better together than the product of their gains. On a GPU, one that
/// speeds the kernels up shows its gain only once another has removed the launches.
constexpr double synergy_on_a_cpu = 1.15;
constexpr double synergy_on_a_gpu = 3;
/// A candidate that hangs leaves the rest of the time to the others.
constexpr double share_for_one_candidate = 0.7;
/// A larger batch must gain this much to be worth its latency.
constexpr double least_gain_of_a_batch = 1.03;

/// Writes the value of the key `wide` for the first `count` groups.
std::string list_wide_layers(std::span<const std::vector<std::string>> groups, std::size_t count) {
  std::vector<std::string> layers;
  for (const auto& group : groups.first(count))
    layers.insert(layers.end(), group.begin(), group.end());
  const bool needs_quotes = std::ranges::any_of(layers, [](const std::string& layer) {
    return layer.find_first_of(",[]{}\"' ") != std::string::npos;
  });
  return needs_quotes ? to_text(to_document(layers)) : "[" + join(layers, ",") + "]";
}

}  // namespace

Search::Search(const TunePlan& plan, std::vector<Setup> setups, CaseResult baseline, bool on_gpu,
               TuneBench& bench)
    : plan_(plan),
      baseline_(plan.contenders[0].settings),
      alone_(std::move(baseline)),
      on_gpu_(on_gpu),
      bench_(bench) {
  const auto own = std::ranges::find(setups, baseline_, &Setup::settings);
  Entry& first = add_entry(own != setups.end() ? *own : Setup{baseline_});
  first.note_speed(alone_, 0);
  first.note_fitness(alone_, plan.slo);
  first.record.speedup = 1;
  for (Setup& setup : setups) {
    if (setup.settings != baseline_) add_entry(std::move(setup));
  }
}

Entry& Search::add_entry(Setup setup) {
  TuneCandidate record{name_candidate(setup.settings, baseline_), setup.settings};
  record.reason = budget_ran_out;
  return entries_.emplace_back(Entry{std::move(setup), std::move(record)});
}

double Search::score(const Entry& entry) const {
  return has_batches_ ? entry.record.throughput.value_or(0) : entry.speedup();
}

std::vector<std::size_t> Search::ranking() const {
  std::vector<std::size_t> places;
  for (std::size_t i = 1; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (entry.is_fit() && (has_batches_ ? entry.record.batch.has_value()
                                        : entry.speedup() > 1 + plan_.judging.threshold))
      places.push_back(i);
  }
  std::ranges::stable_sort(places, std::greater{}, [&](auto i) { return score(entries_[i]); });
  return places;
}

double Search::best_speedup() const {
  const std::vector<std::size_t> places = ranking();
  return places.empty() ? 1 : entries_[places[0]].speedup();
}

Seconds Search::confirming_time(const Entry& entry) const {
  constexpr double repeats = 4;
  constexpr Seconds measuring{3};
  const Seconds round =
      entry.record.latency.value_or(Seconds{}) + entries_[0].record.latency.value_or(Seconds{});
  // A row does not show all that starting a worker takes, such as opening a GPU.
  const Seconds restart = std::max(entry.restart, quickest_screening_.value_or(Seconds{}));
  const Seconds energy = plan_.aim == Aim::energy ? energy_pass_time(restart) : Seconds{};
  return (repeats * restart) + measuring + energy + (bench_.batches(Stage::confirming) * round);
}

Seconds Search::time_to_search() const {
  const std::vector<std::size_t> places = ranking();
  const Entry& leader = entries_[places.empty() ? 0 : places[0]];
  // The playoff takes about half as long as a confirmation. A narrow type may be wrong on other
  // rows, and then the next finalist needs one too.
  const double bouts = leader.setup.settings.contains("dtype") ? 2.5 : 1.5;
  Seconds reserve =
      std::clamp(bouts * confirming_time(leader), 0.1 * plan_.budget, 0.4 * plan_.budget);
  if (plan_.aim == Aim::throughput && !has_batches_) reserve += 0.25 * plan_.budget;
  return plan_.budget - reserve - bench_.spent();
}

/// Multiplies the gains that the entry's changes gave alone, if they have all been tried.
std::optional<double> Search::forecast(const Entry& entry) const {
  const auto speedup_with = [&](const std::set<std::string>& changes) -> std::optional<double> {
    const auto found = std::ranges::find_if(entries_, [&](const Entry& other) {
      return other.setup.backend == entry.setup.backend && other.setup.changes == changes;
    });
    return found != entries_.end() ? found->record.speedup : std::nullopt;
  };
  const std::optional<double> plain = speedup_with({});
  if (!plain || entry.setup.changes.size() < 2) return std::nullopt;
  double product = *plain;
  for (const std::string& change : entry.setup.changes) {
    const std::optional<double> alone = speedup_with({change});
    if (!alone) return std::nullopt;
    product *= *alone / *plain;
  }
  return product;
}

bool Search::passes_over(Entry& entry) {
  for (const Entry& simpler : entries_) {
    if (simpler.setup.backend != entry.setup.backend ||
        !std::ranges::includes(entry.setup.changes, simpler.setup.changes))
      continue;
    const bool computes_alike = simpler.setup.arithmetic() == entry.setup.arithmetic();
    // The plainest set-up that the user has asked for may fail for a key that others lack.
    const bool is_inherited = std::ranges::includes(entry.setup.settings, simpler.setup.settings);
    if (!is_inherited) continue;
    if (simpler.record.fate == Fate::unfinished) {
      entry.drop(Fate::untried, budget_ran_out);
      return true;
    }
    if (simpler.record.fate == Fate::failed ||
        (simpler.record.fate == Fate::wrong && computes_alike)) {
      entry.drop(Fate::untried,
                 fmt::format("{} {}", simpler.record.name,
                             simpler.record.fate == Fate::failed ? "failed" : "was wrong"));
      return true;
    }
  }
  const std::optional<double> expected = forecast(entry);
  if (!expected || *expected * (on_gpu_ ? synergy_on_a_gpu : synergy_on_a_cpu) >= best_speedup())
    return false;
  entry.drop(Fate::untried,
             fmt::format("its changes, tried alone, promise only {:.2f}x", *expected));
  return true;
}

/// Cheap entries come first, then single changes, and then the combinations that promise most.
Entry* Search::next_entry(Cost dearest) {
  Entry* next = nullptr;
  const auto order = [&](const Entry& entry) {
    return std::tuple{entry.setup.cost, std::min<std::size_t>(entry.setup.changes.size(), 2),
                      -forecast(entry).value_or(0)};
  };
  for (Entry& entry : entries_) {
    // Combinations wait for all the cheap single changes, which raise the bar for them.
    const bool waits = entry.setup.changes.size() > 1 && dearest < Cost::compiling;
    if (entry.is_decided || entry.setup.cost > dearest || waits) continue;
    if (next == nullptr || order(entry) < order(*next)) next = &entry;
  }
  return next;
}

std::optional<CaseResult> Search::hold(Bout bout, Entry& entry) {
  const Seconds start = bench_.spent();
  std::optional<CaseResult> result;
  bout.case_index = entry.case_index;
  try {
    result = bench_.measure(bout);
  } catch (const OutOfTime&) {
    entry.drop(Fate::unfinished, needs_a_larger_budget);
  }
  entry.record.time += bench_.spent() - start;
  return result;
}

void Search::try_out(Entry& entry) {
  const double to_beat = best_speedup();
  const std::vector<Settings> pair{baseline_, entry.setup.settings};
  std::optional<CaseResult> bout =
      hold({Stage::screening, pair, 0, share_for_one_candidate * time_to_search()}, entry);
  if (!bout) return;
  entry.note_speed(*bout, 1);
  if (entry.record.speedup) {
    const Seconds around = entry.record.time - bout->measuring_time;
    quickest_screening_ = std::min(quickest_screening_.value_or(around), around);
  }
  const bool is_fit = entry.note_fitness(*bout, plan_.slo);
  entry.last_bout = std::move(bout);
  // Only one that may win is worth all the rows, and a few rows cannot show a share.
  const bool is_in_doubt = entry.record.fate == Fate::wrong && plan_.judging.agree != "close";
  const bool is_due = is_fit ? entry.speedup() > to_beat
                             : is_in_doubt && entry.speedup() > close_to_the_leader * to_beat;
  if (is_due && bench_.batches(Stage::checking) > bench_.batches(Stage::screening) &&
      time_to_search() > Seconds{}) {
    const TuneCandidate screened = entry.record;
    if (const auto checked = hold({Stage::checking, pair, 0, time_to_search()}, entry)) {
      entry.note_fitness(*checked, std::nullopt);
    } else {
      entry.drop(is_fit ? Fate::slower : Fate::wrong, screened.reason);
    }
  }
  bench_.save_so_far();
}

/// Doubles the number of wide layers until the answers are right, and then halves the gap.
void Search::repair(const Entry& wrong) {
  std::vector<std::vector<std::string>> groups;
  try {
    groups = bench_.rank_layers(wrong.setup.settings, share_for_one_candidate * time_to_search());
  } catch (const OutOfTime&) {
    return;
  }
  const double to_beat = best_speedup();
  std::size_t too_few = 0;
  std::optional<std::size_t> enough;
  while (time_to_search() > Seconds{}) {
    const std::size_t count =
        enough ? (too_few + *enough) / 2 : std::max<std::size_t>(2 * too_few, 1);
    if (count == too_few || count >= groups.size()) return;
    Setup setup = wrong.setup;
    setup.settings["wide"] = list_wide_layers(groups, count);
    setup.changes.insert("wide");
    Entry& entry = add_entry(std::move(setup));
    try_out(entry);
    if (entry.record.fate == Fate::failed || entry.record.fate == Fate::unfinished ||
        (!enough && entry.speedup() < to_beat))
      return;
    if (entry.record.fate == Fate::wrong) {
      too_few = count;
    } else {
      enough = count;
    }
  }
}

void Search::repair_wrong_entries() {
  std::vector<const Entry*> wrong;
  for (const Entry& entry : entries_) {
    if (entry.record.fate == Fate::wrong && entry.is_narrowed() &&
        !entry.setup.settings.contains("wide"))
      wrong.push_back(&entry);
  }
  std::ranges::stable_sort(wrong, std::greater{}, &Entry::speedup);
  for (const Entry* entry : wrong) {
    if (repaired_.size() < most_repairs &&
        entry->speedup() * close_to_the_leader > best_speedup() && time_to_search() > Seconds{} &&
        repaired_.insert(entry->setup.arithmetic()).second)
      repair(*entry);
  }
}

/// Those that are close to the leader were measured at different times, so they now take turns.
void Search::hold_playoff() {
  std::vector<std::size_t> places = ranking();
  const double least = close_to_the_leader * best_speedup();
  std::erase_if(places, [&](std::size_t i) { return entries_[i].speedup() < least; });
  places.resize(std::min(places.size(), most_finalists));
  if (places.size() < 2) return;
  Entry& leader = entries_[places[0]];
  Bout bout{Stage::playoff, {}, 0, plan_.budget - bench_.spent() - confirming_time(leader)};
  if (bout.time < confirming_time(leader) / 2) return;
  for (const std::size_t i : places) bout.contenders.push_back(entries_[i].setup.settings);
  CaseResult result;
  try {
    result = bench_.measure(bout);
  } catch (const OutOfTime&) {
    return;
  }
  if (result.contenders[0].status != Status::ok) return;
  for (std::size_t i = 1; i < places.size(); ++i) {
    if (const Comparison* comparison = comparison_for(result, result.contenders[i].name))
      entries_[places[i]].record.speedup = leader.speedup() * comparison->speedup;
  }
}

/// The best set-up of each kind of arithmetic gets larger batches, until they no longer pay.
void Search::grow_batches() {
  std::vector<const Entry*> fit;
  for (const Entry& entry : entries_) {
    if (entry.is_fit() && 2 * entry.speedup() > best_speedup()) fit.push_back(&entry);
  }
  std::ranges::stable_sort(fit, std::greater{}, &Entry::speedup);
  std::set<std::string> grown;
  for (const Entry* start : fit) {
    if (grown.size() == most_finalists || !grown.insert(start->setup.arithmetic()).second) continue;
    double best = 0;
    for (std::size_t i = 0; i < plan_.cases.size(); ++i) {
      if (has_batches_ && time_to_search() <= Seconds{}) return;
      Entry& entry = add_entry(start->setup);
      entry.case_index = i;
      entry.record.batch = plan_.cases[i].batch;
      entry.record.error = start->record.error;
      has_batches_ = true;
      if (i == 0) {
        entry.record.latency = start->record.latency;
        entry.record.throughput = start->record.throughput;
        entry.drop(Fate::slower, "");
      } else if (const auto bout =
                     hold({Stage::screening, {entry.setup.settings}, i, time_to_search()}, entry)) {
        entry.note_speed(*bout, 0);
        entry.note_fitness(*bout, plan_.slo);
      }
      entry.last_bout = start->last_bout;
      if (!entry.is_fit() || score(entry) < least_gain_of_a_batch * best) break;
      best = score(entry);
    }
  }
}

/// Only one finalist's speed is put to the test, since each further test is a chance to win by
/// luck. Another steps in only for one that turns out to be wrong, to fail or to miss the limit.
void Search::confirm() {
  for (std::size_t attempt = 0; attempt < most_finalists && !ranking().empty(); ++attempt) {
    Entry& entry = entries_[ranking()[0]];
    Bout bout{Stage::confirming, {baseline_}, 0, plan_.budget - bench_.spent()};
    if (entry.setup.settings != baseline_) bout.contenders.push_back(entry.setup.settings);
    CaseResult result = hold(bout, entry).value_or(alone_);
    if (entry.note_fitness(result, plan_.slo)) {
      const Comparison* judged = comparison_for(result, result.contenders.back().name);
      const bool wins = judged != nullptr && judged->verdict == Verdict::faster;
      const char* doubt = plan_.aim == Aim::energy ? "measured again, it did not surely take less"
                                                   : "measured again, it was not surely faster";
      entry.drop(wins ? Fate::winner : Fate::slower, wins || judged == nullptr ? "" : doubt);
      confirmation_ = std::move(result);
      return;
    }
    entry.record.reason = "measured again, " + entry.record.reason;
    for (Entry& twin : entries_) {
      if (entry.record.fate == Fate::wrong && twin.is_fit() && twin.setup.settings != baseline_ &&
          twin.setup.arithmetic() == entry.setup.arithmetic() &&
          twin.setup.settings.contains("dtype"))
        twin.drop(Fate::wrong, fmt::format("it computes as {} does", entry.record.name));
    }
  }
}

void Search::run() {
  for (const Cost dearest : {Cost::narrowing, Cost::autotuning}) {
    while (Entry* entry = next_entry(dearest)) {
      if (time_to_search() <= Seconds{}) break;
      if (!passes_over(*entry)) try_out(*entry);
    }
    // Repairs come before compiling, and again after it for engines.
    repair_wrong_entries();
  }
  hold_playoff();
  if (plan_.aim == Aim::throughput) grow_batches();
  confirm();
  is_finished_ = true;
}

const Entry* Search::choice() const {
  const std::vector<std::size_t> places = ranking();
  if (places.empty()) return nullptr;
  const Entry& leader = entries_[places[0]];
  return !is_finished_ || leader.record.fate == Fate::winner ? &leader : nullptr;
}

CaseResult Search::result() const {
  const Entry* chosen = choice();
  CaseResult result =
      confirmation_.value_or(chosen != nullptr ? chosen->last_bout.value_or(alone_) : alone_);
  result.name = "default";
  Tuning& tuning =
      result.tuning.emplace(Tuning{plan_.aim, plan_.slo, plan_.budget, bench_.spent()});
  if (chosen != nullptr && is_finished_) tuning.winner = result.contenders.back().name;
  for (const Entry& entry : entries_) {
    TuneCandidate& record = tuning.candidates.emplace_back(entry.record);
    if (&entry == chosen && !is_finished_) record.fate = Fate::best;
    if (!entry.is_decided && !is_finished_) record.reason = search_was_stopped;
  }
  // The baseline is no candidate, but the first entry.
  tuning.candidates.erase(tuning.candidates.begin());
  return result;
}

}  // namespace infermeter::tune
