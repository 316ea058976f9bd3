#include "load/schedule/case_runner.hpp"

#include <algorithm>
#include <cmath>

#include "load/answers/check_answers.hpp"
#include "load/schedule/capacity_search.hpp"
#include "load/schedule/energy_blocks.hpp"
#include "stats/interval.hpp"

namespace infermeter::load {
namespace {

/// Beyond this, neighbouring prompts share a round, which bounds the memory.
constexpr std::int64_t most_rounds = 500;
constexpr std::int64_t slices_of_a_whole_run = 20;
constexpr Seconds least_grace{1};

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

}  // namespace

CaseRunner::CaseRunner(const LoadContext& context, std::size_t case_index)
    : context_(context),
      plan_(context.plan),
      state_(context.state),
      index_(case_index),
      case_(plan_.cases[case_index]),
      stats_(context.state.cases[case_index]),
      earlier_(context.state.earlier[case_index]),
      random_(plan_.order_seed, case_index),
      order_(stats_.contenders.size(), random_),
      sender_(context, case_index),
      cut_off_(stats_.contenders.size()) {}

void CaseRunner::run() {
  // One thread serves hundreds of streams. Half the cores are left to a local server.
  const std::int64_t wanted =
      case_.rate ? to_count(std::ceil(*case_.rate / 10'000)) : divide_up(case_.concurrency, 256);
  const std::int64_t threads =
      plan_.threads.value_or(std::min(wanted, std::max<std::int64_t>(1, context_.cores / 2)));
  {
    const std::scoped_lock lock(state_.mutex);
    stats_.threads = std::min(threads, case_.concurrency);
  }
  context_.client.close_connections();
  plan_.find_capacity ? search_capacity(context_, index_, sender_) : run_at_a_fixed_load();
  if (plan_.measures_energy) measure_energy(context_, index_, sender_);
  if (plan_.checks_answers) check_answers(context_, index_);
  sender_.describe_servers();
  const std::scoped_lock lock(state_.mutex);
  stats_.finished = true;
}

void CaseRunner::run_at_a_fixed_load() {
  const auto requests = context_.requests(index_);
  const auto is_done = [&](std::size_t contender) {
    return requests && stats_.contenders[contender].done >= *requests;
  };
  if (std::ranges::all_of(alive(), is_done) || !state_.has_time_left(index_)) return;
  Seconds latency{};
  for (const std::size_t contender : alive())
    latency = std::max(latency, sender_.warm_up(contender));
  if (plan_.max_time) grace_ = std::max(least_grace, std::min(2 * latency, *plan_.max_time / 2));
  if (!stats_.layout) {
    const bool alone = context_.servers != nullptr && context_.servers->run_alone();
    state_.set_layout(index_, choose_layout(plan_, case_, requests, std::ssize(alive()),
                                            conversation_time(latency), {starts(), alone}));
  }
  layout_ = *stats_.layout;
  if (layout_.blocks == 1) {
    run_whole();
  } else if (requests) {
    run_counted(*requests);
  } else {
    run_timed(*plan_.time_limit());
  }
}

/// Returns how many times each server that we launch is started in this case.
std::int64_t CaseRunner::starts() const {
  // Four is the fewest with which two servers each go first equally often, in both halves of a run.
  constexpr std::int64_t starts_when_alone = 4;
  const bool take_turns =
      context_.servers != nullptr && context_.servers->run_alone() && stats_.contenders.size() > 1;
  return plan_.repeats.value_or(take_turns ? starts_when_alone : 1);
}

/// Returns how long one of the first conversations takes on average, if a turn takes `latency`.
Seconds CaseRunner::conversation_time(Seconds latency) const {
  if (!plan_.prompts.turns) return latency;
  constexpr std::int64_t looked_at = 1000;
  std::int64_t turns = 0;
  for (std::int64_t number = 0; number < looked_at; ++number)
    turns += context_.workload.turns(number);
  return ((latency + plan_.think_time) * turns / looked_at) - plan_.think_time;
}

void CaseRunner::run_whole() {
  const std::vector<std::size_t> contenders = alive();
  for (const std::size_t contender : contenders) {
    BlockSpec spec{0, context_.requests(index_).value_or(endless), {}, 0, slices_of_a_whole_run, 0};
    const Seconds spent = stats_.contenders[contender].requests.wall_time;
    if (const auto limit = plan_.time_limit())
      spec.time_limit = (*limit / contenders.size()) - spent;
    if (spec.time_limit && *spec.time_limit <= Seconds{}) continue;
    if (plan_.max_time) spec.max_time = (*plan_.max_time / contenders.size()) - spent;
    if (!context_.requests(index_)) spec.first = earlier_.done[contender].end();
    spec.round = earlier_.next_round;
    run_block(contender, spec);
  }
}

void CaseRunner::run_counted(std::int64_t requests) {
  const std::int64_t blocks = std::min(layout_.blocks, requests);
  // A few long blocks are cut into rounds, and each block then counts as a repeat.
  const std::int64_t slices =
      layout_.trims || blocks == starts() ? divide_up(least_rounds, blocks) : 1;
  const std::int64_t together = divide_up(blocks, most_rounds);
  const auto start_of = [&](std::int64_t block) {
    return (requests / blocks * block) + std::min(block, requests % blocks);
  };
  for (std::int64_t block = 0; block < blocks && !alive().empty(); ++block) {
    if (!state_.has_time_left(index_) || (block % together == 0 && state_.is_settled(index_)))
      return;
    const std::int64_t count = start_of(block + 1) - start_of(block);
    const std::int64_t round = block / together * slices;
    const std::int64_t start = block * starts() / blocks;
    run_round({start_of(block), count, {}, round, slices, slices > 1 ? block : start, {}, start});
  }
}

void CaseRunner::run_timed(Seconds limit) {
  BlockSpec spec;
  for (const RequestNumbers& done : earlier_.done) spec.first = std::max(spec.first, done.end());
  spec.count = layout_.trims ? block_depth * layout_.in_flight : 1;
  if (case_.rate)
    spec.count = std::max(spec.count, to_count(*case_.rate * limit.count()) /
                                          std::ssize(stats_.contenders) / layout_.blocks);
  // Where each block needs a restart, the clock alone ends it.
  const bool block_a_start = layout_.blocks == starts();
  if (block_a_start && !case_.rate) spec.count = limits::requests / limits::server_starts / 10;
  spec.slices = layout_.trims || block_a_start ? divide_up(least_rounds, layout_.blocks) : 1;
  spec.round = earlier_.next_round;
  spec.repeat = spec.slices > 1 ? earlier_.next_repeat : 0;
  // A block ends with its last reply, which may be long before its next request would be due. At a
  // fixed rate it therefore uses up at least the time that its arrivals stand for.
  Seconds scheduled = stats_.elapsed();
  for (Seconds round_start = stats_.elapsed(); state_.has_time_left(index_) && !alive().empty();) {
    const Seconds share = (limit - std::max(stats_.elapsed(), scheduled)) / alive().size();
    if (case_.rate && share.count() * *case_.rate < 1) return;
    if (layout_.trims) spec.time_limit = share;
    if (block_a_start) {
      if (spec.repeat >= starts()) return;
      spec.start = spec.repeat;
      spec.time_limit = share / (starts() - spec.start);
    } else if (starts() > 1) {
      spec.start =
          static_cast<std::int64_t>(stats_.elapsed() / limit * static_cast<double>(starts()));
      if (spec.slices == 1) spec.repeat = spec.start;
    }
    if (case_.rate)
      scheduled += alive().size() * Seconds{static_cast<double>(spec.count) / *case_.rate};
    run_round(spec);
    spec.first += spec.count;
    const Seconds taken = stats_.elapsed() - round_start;
    if (!layout_.trims && !block_a_start && taken < limit / most_rounds) continue;
    if (state_.is_settled(index_)) return;
    round_start += taken;
    spec.round += spec.slices;
    spec.repeat += spec.slices > 1 || block_a_start ? 1 : 0;
    if (layout_.trims && !case_.rate && !block_a_start && taken < limit / most_blocks / 2)
      spec.count = std::min(2 * spec.count, limits::requests / most_rounds / most_blocks);
  }
}

void CaseRunner::run_round(const BlockSpec& spec) {
  for (const std::size_t contender : order_.next()) {
    BlockSpec own = spec;
    if (const auto limit = plan_.time_limit(); limit && layout_.trims && !own.time_limit)
      own.time_limit = *limit - stats_.elapsed();
    if (plan_.max_time) own.max_time = *plan_.max_time - stats_.elapsed();
    // A round of single requests is finished after the limit too, unless one of them has stalled.
    const bool has_time = (!own.time_limit || *own.time_limit > Seconds{}) &&
                          (!own.max_time || *own.max_time > -grace_);
    if (has_time && is_alive(contender)) run_block(contender, own);
  }
}

void CaseRunner::run_block(std::size_t contender, const BlockSpec& spec) {
  const std::int64_t end = spec.first + spec.count;
  RequestList list{index_, contender, context_.salt};
  list.fresh = std::clamp(earlier_.done[contender].end(), spec.first, end);
  for (std::int64_t number = spec.first; number < list.fresh; ++number) {
    if (!earlier_.done[contender].has(number)) list.gaps.push_back(number);
  }
  Block block = sender_.block_for(list);
  block.count = std::ssize(list.gaps) + end - list.fresh;
  if (block.count == 0) return;
  block.time_limit = spec.time_limit;
  if (spec.max_time) {
    // A single request that stalls gets only its contender's part of the time that is left.
    const std::size_t sharers = spec.count == 1 ? alive().size() : 1;
    block.cutoff = sharers > 1 ? std::max(*spec.max_time / sharers, grace_)
                               : std::max(*spec.max_time, Seconds{}) + grace_;
  }
  block.opened_early = std::min(layout_.in_flight, block.count);
  block.rate = case_.rate;
  block.arrivals = plan_.arrivals;
  // All contenders get the same arrivals.
  block.seed = plan_.order_seed + static_cast<std::uint64_t>(spec.first);
  const Requests& requests = stats_.contenders[contender].requests;
  const auto unfinished = requests.unfinished;
  sender_.send(block, spec);
  cut_off_[contender] = requests.unfinished != unfinished;
}

bool CaseRunner::is_alive(std::size_t contender) const {
  return !stats_.contenders[contender].gave_up() && !cut_off_[contender];
}

std::vector<std::size_t> CaseRunner::alive() const {
  std::vector<std::size_t> contenders;
  for (std::size_t contender = 0; contender < stats_.contenders.size(); ++contender) {
    if (is_alive(contender)) contenders.push_back(contender);
  }
  return contenders;
}

}  // namespace infermeter::load
