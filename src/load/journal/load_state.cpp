#include "load/journal/load_state.hpp"

#include <utility>

namespace infermeter::load {

LoadState::LoadState(const LoadPlan& load_plan, const std::vector<ContenderResult>& rows)
    : plan(load_plan), cases(plan.cases.size()), earlier(plan.cases.size()) {
  for (CaseStats& stats : cases) {
    for (const ContenderResult& row : rows)
      stats.contenders.emplace_back(plan.judging.statistic).row = row;
  }
  for (EarlierWork& work : earlier) work.done.resize(rows.size());
}

void LoadState::restore(const RequestPlace& place, const Reply& reply) {
  EarlierWork& work = earlier[place.case_index];
  // Two runs could once write one journal, each with its own line for the same request.
  if (work.done[place.contender].has(place.number)) return;
  if (!place.continues) work.done[place.contender].add(place.number);
  work.next_round = std::max(work.next_round, place.round + 1);
  work.next_repeat = std::max(work.next_repeat, place.repeat + 1);
  cases[place.case_index].contenders[place.contender].add(place, reply, plan);
}

bool LoadState::has_time_left(std::size_t case_index) const {
  const auto limit = plan.time_limit();
  return !limit || cases[case_index].elapsed() < *limit;
}

/// A contender that has fallen more than a block behind will now run without the others beside it.
void LoadState::unpair_if_apart(std::size_t case_index) {
  const CaseStats& stats = cases[case_index];
  // A timed run goes on with new rounds instead of filling in old ones.
  if (!stats.layout || (plan.duration && !plan.requests)) return;
  const auto [least, most] = std::ranges::minmax_element(stats.contenders, {}, &RequestStats::done);
  const std::int64_t block = (plan.requests.value_or(0) / stats.layout->blocks) +
                             (stats.layout->trims ? 20 * stats.layout->in_flight : 1);
  if (most->done - least->done <= block) return;
  Layout layout = *stats.layout;
  layout.paired = false;
  set_layout(case_index, layout);
}

std::int64_t LoadState::resume(const std::string& path, std::span<const std::string> models) {
  const auto require = [&](bool sound) {
    if (!sound)
      reject("'{}' is damaged: it names a case, contender or request that there is not", path);
  };
  // A contender's failures since its last real answer in a case count only if another follows.
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::pair<RequestPlace, Reply>>>
      trailing;
  const auto count_in = [&](auto& failures) {
    for (const auto& [place, reply] : std::exchange(failures, {})) restore(place, reply);
  };
  std::vector<std::pair<RequestPlace, Reply>> conversation;
  Journal::Replay replay;
  replay.on_layout = [&](std::size_t case_index, const Layout& layout) {
    require(case_index < cases.size());
    cases[case_index].layout = layout;
  };
  replay.on_model = [&](std::size_t contender, const std::string& model) {
    require(contender < models.size());
    if (models[contender].empty() || models[contender] == model) return;
    reject("--resume: the run began with the model '{}', but the server now offers '{}' first",
           model, models[contender]);
  };
  replay.on_retry = [&](std::size_t case_index, std::size_t contender) {
    trailing.erase({case_index, contender});
  };
  replay.on_trial = [&](std::size_t case_index, std::size_t contender, const RateTrial& trial) {
    require(case_index < cases.size() && contender < models.size());
    cases[case_index].contenders[contender].trials.push_back(trial);
    count_in(trailing[{case_index, contender}]);
  };
  replay.on_request = [&](const RequestPlace& place, const Reply& reply) {
    require(place.case_index < cases.size() && place.contender < models.size() &&
            (!plan.requests || place.number < *plan.requests));
    // A conversation whose last turn is missing is sent again from its first.
    if (place.turn.value_or(0) == 0) conversation.clear();
    conversation.emplace_back(place, reply);
    if (place.continues) return;
    auto& failures = trailing[{place.case_index, place.contender}];
    std::ranges::move(std::exchange(conversation, {}), std::back_inserter(failures));
    if (!reply.suggests_death()) count_in(failures);
  };
  journal = std::make_unique<Journal>(path, replay);

  std::int64_t retried = 0;
  for (auto& [place, failures] : trailing) {
    constexpr std::size_t least_for_a_death = 3;
    const auto [case_index, contender] = place;
    if (failures.size() < least_for_a_death) {
      count_in(failures);
    } else if (!has_time_left(case_index)) {
      cases[case_index].contenders[contender].give_up("stopped answering: " +
                                                      failures.back().second.message);
      count_in(failures);
    } else {
      retried += std::ssize(failures);
      journal->add_retry(case_index, contender);
    }
  }
  for (std::size_t i = 0; i < cases.size(); ++i) unpair_if_apart(i);
  return retried;
}

void LoadState::set_layout(std::size_t case_index, const Layout& layout) {
  const std::scoped_lock lock(mutex);
  cases[case_index].layout = layout;
  if (journal) journal->add(case_index, layout);
}

void LoadState::add(const RequestPlace& place, const Reply& reply) {
  const std::scoped_lock lock(mutex);
  cases[place.case_index].contenders[place.contender].add(place, reply, plan);
  if (journal) journal->add(place, reply);
}

void LoadState::add_trial(std::size_t case_index, std::size_t contender, const RateTrial& trial) {
  const std::scoped_lock lock(mutex);
  cases[case_index].contenders[contender].trials.push_back(trial);
  if (journal) journal->add(case_index, contender, trial);
}

void LoadState::give_up(std::size_t case_index, std::size_t contender, const std::string& reason) {
  const std::scoped_lock lock(mutex);
  cases[case_index].contenders[contender].give_up(reason);
}

bool LoadState::is_settled(std::size_t case_index) {
  if (!plan.ci_width && !plan.until_decided) return false;
  const std::scoped_lock lock(mutex);
  CaseStats& stats = cases[case_index];
  std::vector<std::vector<Round>> judged;
  for (const RequestStats* contender : stats.measured())
    judged.push_back(contender->judged_rounds(plan.judging));
  const LatencyRounds rounds(judged.begin(), judged.end());
  if (has_gate(rounds, plan.judging) && !stats.gate_looks.is_due(std::ssize(rounds[0])))
    return false;
  const Statistic statistic = metric_info(plan.judging.metric).statistic(plan.judging.statistic);
  const Estimate widest = widest_interval(rounds, statistic, true);
  if (widest.rounds < least_rounds) return false;
  return may_stop(widest.half_width, plan.ci_width,
                  gate_is_decided(rounds, plan.judging, true, risk_share_of_a_spaced_look));
}

}  // namespace infermeter::load
