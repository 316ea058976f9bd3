#include "load/schedule/block_recorder.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/error.hpp"
#include "sys/files.hpp"

namespace infermeter::load {
namespace {

constexpr std::size_t longest_message = 300;

/// Whether a request is a sample depends on when it was sent alone, since a rule about when it
/// ended would drop the slowest. At a fixed rate the last ones are samples too: they have met the
/// longest queue. A rate of replies, though, holds only while requests are still being sent.
void classify(const RequestOutcome& outcome, const Block& block, const Layout& layout,
              RequestPlace& place) {
  const bool ramp = outcome.position < layout.edge();
  const bool drain =
      outcome.position >= block.count - layout.edge() || (layout.trims && outcome.draining);
  const bool late = layout.trims && block.time_limit && outcome.end > *block.time_limit;
  const Reply& reply = outcome.reply;
  place.steady = !reply.suspended && !ramp && (block.rate || !drain);
  place.rated = block.rate ? place.steady && !drain && !late : place.steady || reply.unfinished;
}

/// Returns the round of a sample that has `earlier` ones before it and ends at `time`.
std::int64_t round_of(const BlockSpec& spec, const Layout& layout, std::int64_t earlier,
                      Seconds time) {
  const double by_count =
      static_cast<double>(earlier) / static_cast<double>(spec.count - (2 * layout.edge()));
  const double share = std::max(by_count, spec.time_limit ? time / *spec.time_limit : 0);
  const auto slice = static_cast<std::int64_t>((share * static_cast<double>(spec.slices)) + 1e-9);
  return spec.round + std::min(spec.slices - 1, slice);
}

/// Counts the silences in a row, and says whether they show that the server is gone.
bool is_dead(const Reply& reply, bool has_answered, const Layout& layout,
             std::int64_t& unanswered) {
  // A server that has only ever reset or said 502 fails quickly, and its count is worth having.
  const bool silent = reply.unanswered() || (reply.suggests_death() && has_answered);
  unanswered = silent ? unanswered + 1 : 0;
  // It takes more than two whole waves, since one stall can take all that are in flight.
  return unanswered > std::max<std::int64_t>(2 * layout.in_flight, reply.unanswered() ? 0 : 10);
}

std::string file_name_for(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '=' && c != '-'; }, '_');
  return text.substr(0, 80);
}

/// Writes a reply's images into its contender's folder of `--save-images`, numbered by request.
/// A failure is noted in `state`, and the run goes on.
void save_images(LoadState& state, const RequestPlace& place, const Reply& reply,
                 const Secrets& secrets) try {
  const LoadPlan& plan = state.plan;
  std::filesystem::path folder = plan.image_folder;
  if (plan.cases.size() > 1) folder /= file_name_for(plan.cases[place.case_index].name);
  folder /= fmt::format("{}-{}", place.contender + 1,
                        file_name_for(secrets.scrub(plan.contenders[place.contender].name)));
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  for (std::size_t i = 0; i < reply.images.size(); ++i) {
    const auto path =
        folder / fmt::format("{:05}{}.{}", place.number + 1, i > 0 ? fmt::format("-{}", i + 1) : "",
                             reply.images[i].extension);
    std::filesystem::remove(path, ignored);
    // The write is not atomic, since waiting for the disk here would hold up other replies.
    append_to_file(path, reply.images[i].bytes);
  }
} catch (const Error& error) {
  state.image_failure = error.what();
}

/// Holds a conversation's turns back until its last, so that they share a round and stand together
/// in the journal.
class OpenConversations {
 public:
  explicit OpenConversations(LoadState& state) : state_(state) {}

  void add(const RequestPlace& place, const Reply& reply) {
    if (!place.turn) return state_.add(place, reply);
    Turns& turns = open_[place.number];
    turns.emplace_back(place, reply);
    if (place.continues) return;
    end(turns, place.round);
    open_.erase(place.number);
  }

  /// Takes in those that were stopped between two turns.
  void end_all(std::int64_t round) {
    for (auto& [number, turns] : open_) end(turns, round);
    open_.clear();
  }

 private:
  using Turns = std::vector<std::pair<RequestPlace, Reply>>;

  void end(Turns& turns, std::int64_t round) {
    turns.back().first.continues = false;
    for (auto& [place, reply] : turns) {
      place.round = round;
      state_.add(place, reply);
    }
  }

  LoadState& state_;
  std::map<std::int64_t, Turns> open_;
};

void check_lengths(const LoadContext& context, const RequestId& id, const Reply& reply,
                   RequestStats& stats) {
  if (!reply.ok() || (!reply.input_tokens && !reply.output_tokens)) return;
  const Lengths asked = context.workload.lengths(id);
  const std::scoped_lock lock(context.state.mutex);
  stats.input_lengths.add(asked.input, reply.input_tokens);
  stats.output_lengths.add(asked.output, reply.output_tokens);
}

}  // namespace

void send_and_record(const LoadContext& context, const Block& block, const BlockSpec& spec,
                     std::int64_t& unanswered) {
  LoadState& state = context.state;
  RequestPlace place{block.list->case_index, block.list->contender, 0, spec.round, spec.repeat};
  RequestStats& stats = state.cases[place.case_index].contenders[place.contender];
  const Layout layout =
      spec.trial ? Layout{spec.trial->ramp, 1, true} : *state.cases[place.case_index].layout;
  std::int64_t steady_seen = spec.count - block.count;
  Seconds last_end{};
  OpenConversations conversations(state);
  const auto record = [&](RequestOutcome& outcome) {
    Reply& reply = outcome.reply;
    if (!reply.cause.empty()) {
      reply.message = context.secrets.scrub(reply.message).substr(0, longest_message) +
                      context.workload.endpoints()[place.contender].advice_on(reply);
    }
    place.number = block.list->number_at(outcome.position);
    place.resent = outcome.resent;
    classify(outcome, block, layout, place);
    if (spec.trial && !spec.trial->gives_samples) place.steady = place.rated = false;
    place.wall = std::max(outcome.end - last_end, Seconds{});
    last_end += place.wall;
    // In a closed loop, each of the connections is always busy with some request, so their times
    // add up to the steady time without any edge to cut.
    const Seconds occupied =
        outcome.end - outcome.start + (outcome.turn > 0 ? block.think_time : Seconds{});
    place.span =
        layout.trims && !block.rate && !spec.trial ? occupied / layout.in_flight : place.wall;
    if (block.turns_at) place.turn = outcome.turn;
    place.continues = outcome.continues;
    const std::int64_t last_round = place.round;
    if (place.steady && spec.slices > 1 && !place.continues)
      place.round = round_of(spec, layout, steady_seen++, last_end);
    conversations.add(place, reply);
    check_lengths(context, block.list->id_at(outcome.position, outcome.turn), reply, stats);
    if (block.rate) {
      const bool late = 2 * outcome.position >= block.count ||
                        (spec.time_limit && 2 * outcome.start >= *spec.time_limit);
      const std::scoped_lock lock(state.mutex);
      stats.lag += outcome.lag;
      if (reply.ok() && place.steady) stats.halves.at(late ? 1 : 0).add(reply.latency.count());
      if (reply.ok() && !reply.suspended) stats.growth.add(outcome.start, reply.latency);
    }
    if (!reply.images.empty() && reply.ok()) save_images(state, place, reply, context.secrets);
    // An overloaded server may well leave many requests unanswered, and the search looks to that.
    if (spec.trial) return spec.trial->watch(outcome);
    const bool lone_and_settled = context.workload.endpoints().size() == 1 &&
                                  place.round != last_round && state.is_settled(place.case_index);
    if (is_dead(reply, stats.requests.ok > 0, layout, unanswered) && !stats.gave_up()) {
      state.give_up(place.case_index, place.contender,
                    fmt::format("gave up after {} requests in a row went unanswered: {}",
                                unanswered, reply.message));
    }
    return !stats.gave_up() && !lone_and_settled;
  };
  try {
    const CpuUse cpu_use = context.client.run(block, record);
    const std::scoped_lock lock(state.mutex);
    stats.cpu_use = {stats.cpu_use.busy + cpu_use.busy, stats.cpu_use.wall + cpu_use.wall};
  } catch (const Error& error) {
    state.give_up(place.case_index, place.contender, error.what());
  }
  conversations.end_all(place.round);
}

}  // namespace infermeter::load
