#include "load/case_runner.hpp"

#include <algorithm>
#include <cmath>

#include "load/stopping.hpp"
#include "stats/interval.hpp"

namespace infermeter::load {
namespace {

/// Beyond this, neighbouring prompts share a round, which bounds the memory.
constexpr std::int64_t most_rounds = 500;
constexpr std::int64_t slices_of_a_whole_run = 20;
constexpr std::size_t longest_message = 300;
constexpr Seconds least_grace{1};

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

}  // namespace

std::optional<std::int64_t> Course::requests() const {
  constexpr std::int64_t without_prompts = 100;
  if (plan.requests || plan.duration) return plan.requests;
  return prompts.empty() ? without_prompts : std::ssize(prompts);
}

CaseRunner::CaseRunner(const Course& course, std::size_t case_index)
    : course_(course),
      plan_(course.plan),
      index_(case_index),
      point_(plan_.cases[case_index]),
      tally_(course.ledger.cases[case_index]),
      earlier_(course.ledger.earlier[case_index]),
      random_(plan_.order_seed, case_index),
      order_(course.sides.size(), random_),
      unanswered_(course.sides.size()) {}

void CaseRunner::run() {
  const auto requests = course_.requests();
  const auto is_done = [&](std::size_t side) {
    return requests && tally_.sides[side].sent() >= *requests;
  };
  if (!std::ranges::all_of(alive(), is_done) && !should_stop()) {
    // One thread serves hundreds of streams; beyond half the cores, it would take them from a local
    // server.
    const std::int64_t wanted = point_.rate ? to_count(std::ceil(*point_.rate / 10'000))
                                            : divide_up(point_.concurrency, 256);
    const std::int64_t threads =
        plan_.threads.value_or(std::min(wanted, std::max<std::int64_t>(1, course_.cores / 2)));
    {
      const std::scoped_lock lock(course_.ledger.mutex);
      tally_.threads = std::min(threads, point_.concurrency);
    }
    course_.client.close_connections();
    Seconds latency{};
    for (const std::size_t side : alive()) latency = std::max(latency, warm_up(side));
    if (plan_.max_time) grace_ = std::max(least_grace, std::min(2 * latency, *plan_.max_time / 2));
    if (!tally_.layout)
      course_.ledger.set_layout(
          index_, choose_layout(plan_, point_, requests, std::ssize(alive()), latency));
    layout_ = *tally_.layout;
    if (layout_.blocks == 1) {
      run_whole();
    } else if (requests) {
      run_counted(*requests);
    } else {
      run_timed(*plan_.time_limit());
    }
  }
  const std::scoped_lock lock(course_.ledger.mutex);
  tally_.finished = true;
}

Block CaseRunner::block_for(const Script& script) const {
  Block block = load::block_for(script, {plan_, course_.sides, course_.prompts});
  block.connections = point_.concurrency;
  block.threads = tally_.threads;
  return block;
}

/// Returns the longest latency, which is what a full queue costs. Failures here are not counted,
/// but a server that never answers is given up.
Seconds CaseRunner::warm_up(std::size_t side) {
  const Script script{index_, side, course_.salt, true};
  Block block = block_for(script);
  if (point_.rate) block.connections = block.threads = 1;
  const std::int64_t wave = std::min(block.connections, course_.requests().value_or(endless));
  const auto sizes = std::max<std::int64_t>(1, std::ssize(prompts_by_size(course_.prompts)));
  block.count = plan_.warmup.value_or(point_.rate ? sizes + 1 : std::max(wave, sizes));
  block.opened_early = 0;
  block.cutoff = plan_.preparation_limit();
  Seconds latency{};
  std::int64_t answers = 0;
  std::string silence;
  try {
    course_.client.run(block, [&](const Outcome& outcome) {
      const Reply& reply = outcome.reply;
      // The first of each size may wait for lazy set-up, which says nothing about the rest.
      if (point_.rate && outcome.position == sizes) latency = {};
      if (reply.ok() && !reply.suspended) latency = std::max(latency, reply.latency);
      if (reply.unfinished) {
        const std::scoped_lock lock(course_.ledger.mutex);
        tally_.sides[side].warm_up_cut_off = true;
      }
      const bool silent = reply.unanswered();
      answers += silent ? 0 : 1;
      if (silent) silence = reply.message;
      return answers > 0;
    });
  } catch (const Error& error) {
    silence = error.what();
  }
  if (answers == 0 && !silence.empty()) give_up(side, silence);
  return latency;
}

void CaseRunner::run_whole() {
  const std::vector<std::size_t> sides = alive();
  for (const std::size_t side : sides) {
    Stint stint{0, course_.requests().value_or(endless), {}, 0, slices_of_a_whole_run, 0};
    if (const auto limit = plan_.time_limit()) {
      stint.time_limit = (*limit / sides.size()) - tally_.sides[side].requests.wall_time;
      if (*stint.time_limit <= Seconds{}) continue;
    }
    if (plan_.max_time)
      stint.max_time = (*plan_.max_time / sides.size()) - tally_.sides[side].requests.wall_time;
    if (!course_.requests()) stint.first = earlier_.done[side].end();
    stint.round = earlier_.next_round;
    run_stint(side, stint);
  }
}

void CaseRunner::run_counted(std::int64_t requests) {
  const std::int64_t blocks = std::min(layout_.blocks, requests);
  // A few long blocks are cut into rounds, and the interval then rests on whole blocks, as on
  // repeats.
  const std::int64_t slices = layout_.trims ? divide_up(least_rounds, blocks) : 1;
  const std::int64_t together = divide_up(blocks, most_rounds);
  const auto start_of = [&](std::int64_t block) {
    return (requests / blocks * block) + std::min(block, requests % blocks);
  };
  for (std::int64_t block = 0; block < blocks && !alive().empty(); ++block) {
    if (should_stop() || (block % together == 0 && is_settled())) return;
    run_round({start_of(block),
               start_of(block + 1) - start_of(block),
               {},
               block / together * slices,
               slices,
               slices > 1 ? block : 0});
  }
}

void CaseRunner::run_timed(Seconds limit) {
  Stint stint;
  for (const RequestNumbers& done : earlier_.done) stint.first = std::max(stint.first, done.end());
  stint.count = layout_.trims ? block_depth * layout_.in_flight : 1;
  if (point_.rate)
    stint.count = std::max(stint.count, to_count(*point_.rate * limit.count()) /
                                            std::ssize(tally_.sides) / layout_.blocks);
  stint.slices = layout_.trims ? divide_up(least_rounds, layout_.blocks) : 1;
  stint.round = earlier_.next_round;
  stint.repeat = stint.slices > 1 ? earlier_.next_repeat : 0;
  for (Seconds round_start = tally_.elapsed(); !should_stop() && !alive().empty();) {
    if (layout_.trims) stint.time_limit = (limit - tally_.elapsed()) / alive().size();
    run_round(stint);
    stint.first += stint.count;
    const Seconds taken = tally_.elapsed() - round_start;
    if (!layout_.trims && taken < limit / most_rounds) continue;
    if (is_settled()) return;
    round_start += taken;
    stint.round += stint.slices;
    stint.repeat += stint.slices > 1 ? 1 : 0;
    if (layout_.trims && taken < limit / most_blocks / 2) stint.count *= 2;
  }
}

void CaseRunner::run_round(const Stint& stint) {
  for (const std::size_t side : order_.next()) {
    Stint own = stint;
    if (const auto limit = plan_.time_limit(); limit && layout_.trims && !own.time_limit)
      own.time_limit = *limit - tally_.elapsed();
    if (plan_.max_time) own.max_time = *plan_.max_time - tally_.elapsed();
    // A round of single requests is finished after the limit too, unless one of them has stalled.
    const bool has_time = (!own.time_limit || *own.time_limit > Seconds{}) &&
                          (!own.max_time || *own.max_time > -grace_);
    if (has_time && !tally_.sides[side].gave_up()) run_stint(side, own);
  }
}

void CaseRunner::run_stint(std::size_t side, const Stint& stint) {
  const std::int64_t end = stint.first + stint.count;
  Script script{index_, side, course_.salt};
  script.fresh = std::clamp(earlier_.done[side].end(), stint.first, end);
  for (std::int64_t number = stint.first; number < script.fresh; ++number) {
    if (!earlier_.done[side].has(number)) script.gaps.push_back(number);
  }
  Block block = block_for(script);
  block.count = std::ssize(script.gaps) + end - script.fresh;
  if (block.count == 0) return;
  block.time_limit = stint.time_limit;
  if (stint.max_time) block.cutoff = std::max(*stint.max_time, Seconds{}) + grace_;
  block.opened_early = std::min(layout_.in_flight, block.count);
  block.rate = point_.rate;
  block.arrivals = plan_.arrivals;
  block.seed =
      plan_.order_seed + static_cast<std::uint64_t>(stint.first);  // the same for all sides
  send_and_record(block, stint);
}

/// Whether a request is a sample depends on when it was sent alone, since a rule about when it
/// ended would drop the slowest. At a fixed rate the last ones are samples too: they have met the
/// longest queue. A rate of replies, though, holds only while requests are still being sent.
void CaseRunner::classify(const Outcome& outcome, const Block& block, Placing& placing) const {
  const std::int64_t edge = layout_.trims ? layout_.in_flight : 0;
  const bool ramp = outcome.position < edge;
  const bool drain = outcome.position >= block.count - edge || (layout_.trims && outcome.draining);
  const bool late = layout_.trims && block.time_limit && outcome.end > *block.time_limit;
  const Reply& reply = outcome.reply;
  placing.steady = !reply.suspended && !ramp && (point_.rate || !drain);
  placing.rated =
      point_.rate ? placing.steady && !drain && !late : placing.steady || reply.unfinished;
}

void CaseRunner::send_and_record(const Block& block, const Stint& stint) {
  const std::size_t side = block.script->side;
  Tally& tally = tally_.sides[side];
  Placing placing{index_, side};
  placing.round = stint.round;
  placing.repeat = stint.repeat;
  const std::int64_t edge = layout_.trims ? layout_.in_flight : 0;
  std::int64_t steady_seen = stint.count - block.count;
  Seconds last_end{};
  const auto record = [&](Outcome& outcome) {
    Reply& reply = outcome.reply;
    if (!reply.cause.empty()) {
      reply.message = course_.secrets.scrub(reply.message).substr(0, longest_message) +
                      course_.sides[side].advice_on(reply);
    }
    placing.number = block.script->number_at(outcome.position);
    placing.resent = outcome.resent;
    classify(outcome, block, placing);
    placing.wall = std::max(outcome.end - last_end, Seconds{});
    last_end += placing.wall;
    // In a closed loop, each of the connections is always busy with some request, so their times
    // add up to the steady time without any edge to cut.
    placing.span = layout_.trims && !point_.rate ? (outcome.end - outcome.start) / layout_.in_flight
                                                 : placing.wall;
    const std::int64_t last_round = placing.round;
    if (placing.steady && stint.slices > 1) {
      const double by_count =
          static_cast<double>(steady_seen++) / static_cast<double>(stint.count - (2 * edge));
      const double share = std::max(by_count, stint.time_limit ? last_end / *stint.time_limit : 0);
      placing.round =
          stint.round +
          std::min(stint.slices - 1,
                   static_cast<std::int64_t>((share * static_cast<double>(stint.slices)) + 1e-9));
    }
    course_.ledger.add(placing, reply);
    if (point_.rate) {
      const bool late = 2 * outcome.position >= block.count ||
                        (stint.time_limit && 2 * outcome.start >= *stint.time_limit);
      const std::scoped_lock lock(course_.ledger.mutex);
      tally.lag += outcome.lag;
      if (reply.ok() && placing.steady) tally.halves.at(late ? 1 : 0).add(reply.latency);
      if (reply.ok() && !reply.suspended) tally.growth.add(outcome.start, reply.latency);
    }
    if (!reply.images.empty() && reply.ok()) course_.on_images(placing, reply);
    const bool lone_and_settled =
        course_.sides.size() == 1 && placing.round != last_round && is_settled();
    return !is_dead(side, reply) && !lone_and_settled;
  };
  try {
    const Exertion exertion = course_.client.run(block, record);
    const std::scoped_lock lock(course_.ledger.mutex);
    tally.exertion = {tally.exertion.busy + exertion.busy, tally.exertion.wall + exertion.wall};
  } catch (const Error& error) {
    give_up(side, error.what());
  }
}

bool CaseRunner::is_dead(std::size_t side, const Reply& reply) {
  // A server that has only ever reset or said 502 fails quickly, and its count is worth having.
  const bool silent =
      reply.unanswered() || (reply.suggests_death() && tally_.sides[side].requests.ok > 0);
  unanswered_[side] = silent ? unanswered_[side] + 1 : 0;
  // More than two whole waves, since one stall can take all that are in flight.
  const std::int64_t patience =
      std::max<std::int64_t>(2 * layout_.in_flight, reply.unanswered() ? 0 : 10);
  if (unanswered_[side] > patience && !tally_.sides[side].gave_up()) {
    give_up(side, fmt::format("gave up after {} requests in a row went unanswered: {}",
                              unanswered_[side], reply.message));
  }
  return tally_.sides[side].gave_up();
}

void CaseRunner::give_up(std::size_t side, const std::string& reason) {
  const std::scoped_lock lock(course_.ledger.mutex);
  tally_.sides[side].give_up(reason);
}

std::vector<std::size_t> CaseRunner::alive() const {
  std::vector<std::size_t> sides;
  for (std::size_t side = 0; side < tally_.sides.size(); ++side) {
    if (!tally_.sides[side].gave_up()) sides.push_back(side);
  }
  return sides;
}

bool CaseRunner::should_stop() const {
  return plan_.time_limit() && tally_.elapsed() >= *plan_.time_limit();
}

bool CaseRunner::is_settled() const {
  if (!plan_.ci_width && !plan_.until_decided) return false;
  const std::scoped_lock lock(course_.ledger.mutex);
  return load::is_settled(plan_, tally_);
}

}  // namespace infermeter::load
