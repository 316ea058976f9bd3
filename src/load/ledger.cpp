#include "load/ledger.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace infermeter::load {

Ledger::Ledger(const LoadPlan& load_plan, const std::vector<ContenderResult>& rows)
    : plan(load_plan), cases(plan.cases.size()), earlier(plan.cases.size()) {
  for (CaseTally& tally : cases) {
    for (const ContenderResult& row : rows) tally.sides.emplace_back().row = row;
  }
  for (EarlierWork& work : earlier) work.done.resize(rows.size());
}

void Ledger::restore(const Placing& placing, const Reply& reply) {
  EarlierWork& work = earlier[placing.case_index];
  // Two runs could once write one journal, each with its own line for the same request.
  if (work.done[placing.side].has(placing.number)) return;
  work.done[placing.side].add(placing.number);
  work.next_round = std::max(work.next_round, placing.round + 1);
  work.next_repeat = std::max(work.next_repeat, placing.repeat + 1);
  cases[placing.case_index].sides[placing.side].add(placing, reply, plan);
}

bool Ledger::has_time_left(std::size_t case_index) const {
  const auto limit = plan.time_limit();
  return !limit || cases[case_index].elapsed() < *limit;
}

/// A side that has fallen more than a block behind will now run without the others beside it.
void Ledger::unpair_if_apart(std::size_t case_index) {
  const CaseTally& tally = cases[case_index];
  // A timed run goes on with new rounds instead of filling in old ones.
  if (!tally.layout || (plan.duration && !plan.requests)) return;
  const auto [least, most] = std::ranges::minmax_element(tally.sides, {}, &Tally::sent);
  const std::int64_t block = (plan.requests.value_or(0) / tally.layout->blocks) +
                             (tally.layout->trims ? 20 * tally.layout->in_flight : 1);
  if (most->sent() - least->sent() <= block) return;
  Layout layout = *tally.layout;
  layout.paired = false;
  set_layout(case_index, layout);
}

std::int64_t Ledger::resume(const std::string& path, std::span<const std::string> models) {
  const auto require = [&](bool sound) {
    if (!sound)
      reject("'{}' is damaged: it names a case, contender or request that there is not", path);
  };
  // By case and side: the failures since its last real answer, which count only if another follows.
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::pair<Placing, Reply>>> trailing;
  const auto count_in = [&](auto& failures) {
    for (const auto& [placing, reply] : std::exchange(failures, {})) restore(placing, reply);
  };
  Journal::Replay replay;
  replay.on_layout = [&](std::size_t case_index, const Layout& layout) {
    require(case_index < cases.size());
    cases[case_index].layout = layout;
  };
  replay.on_model = [&](std::size_t side, const std::string& model) {
    require(side < models.size());
    if (models[side].empty() || models[side] == model) return;
    reject("--resume: the run began with the model '{}', but the server now offers '{}' first",
           model, models[side]);
  };
  replay.on_retry = [&](std::size_t case_index, std::size_t side) {
    trailing.erase({case_index, side});
  };
  replay.on_request = [&](const Placing& placing, const Reply& reply) {
    require(placing.case_index < cases.size() && placing.side < models.size() &&
            (!plan.requests || placing.number < *plan.requests));
    auto& failures = trailing[{placing.case_index, placing.side}];
    failures.emplace_back(placing, reply);
    if (!reply.suggests_death()) count_in(failures);
  };
  journal = std::make_unique<Journal>(path, replay);

  std::int64_t retried = 0;
  for (auto& [place, failures] : trailing) {
    constexpr std::size_t least_for_a_death = 3;
    const auto [case_index, side] = place;
    if (failures.size() < least_for_a_death) {
      count_in(failures);
    } else if (!has_time_left(case_index)) {
      cases[case_index].sides[side].give_up("stopped answering: " + failures.back().second.message);
      count_in(failures);
    } else {
      retried += std::ssize(failures);
      journal->add_retry(case_index, side);
    }
  }
  for (std::size_t i = 0; i < cases.size(); ++i) unpair_if_apart(i);
  return retried;
}

void Ledger::set_layout(std::size_t case_index, const Layout& layout) {
  const std::scoped_lock lock(mutex);
  cases[case_index].layout = layout;
  if (journal) journal->add(case_index, layout);
}

void Ledger::add(const Placing& placing, const Reply& reply) {
  const std::scoped_lock lock(mutex);
  cases[placing.case_index].sides[placing.side].add(placing, reply, plan);
  if (journal) journal->add(placing, reply);
}

}  // namespace infermeter::load
