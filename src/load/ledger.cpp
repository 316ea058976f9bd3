#include "load/ledger.hpp"

#include <algorithm>

namespace infermeter::load {

Ledger::Ledger(const LoadPlan& load_plan, const std::vector<ContenderResult>& rows)
    : plan(load_plan), cases(plan.cases.size()), earlier(plan.cases.size()) {
  for (CaseTally& tally : cases) {
    for (const ContenderResult& row : rows) tally.sides.emplace_back().row = row;
  }
  for (EarlierWork& work : earlier) work.done.resize(rows.size());
}

std::int64_t Ledger::resume(const std::string& path) {
  constexpr std::int64_t most_requests = 1LL << 34U;
  std::int64_t unsent = 0;
  Journal::Replay replay;
  replay.on_layout = [&](std::size_t case_index, const Layout& layout) {
    if (case_index >= cases.size())
      reject("'{}' is damaged: it names a case that there is not", path);
    cases[case_index].layout = layout;
  };
  replay.on_request = [&](const Placing& placing, const Reply& reply) {
    if (placing.case_index >= cases.size() || placing.side >= cases[0].sides.size() ||
        placing.number > most_requests) {
      reject("'{}' is damaged: it names a request that there is not", path);
    }
    if (reply.cause == cause::connect) {
      ++unsent;
      return;
    }
    EarlierWork& work = earlier[placing.case_index];
    std::vector<bool>& done = work.done[placing.side];
    const auto number = static_cast<std::size_t>(placing.number);
    done.resize(std::max(done.size(), number + 1));
    done[number] = true;
    work.next_round = std::max(work.next_round, placing.round + 1);
    work.next_repeat = std::max(work.next_repeat, placing.repeat + 1);
    cases[placing.case_index].sides[placing.side].add(placing, reply, plan);
  };
  journal = std::make_unique<Journal>(path, replay);
  return unsent;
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
