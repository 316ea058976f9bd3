#include "load/schedule/block_sender.hpp"

#include <algorithm>

namespace infermeter::load {
namespace {

constexpr Seconds metrics_limit{2};
/// Reading a server's metrics may take this long, and this share of a contender's time on top.
/// Blocks of single requests are too many to read them around each.
constexpr Seconds time_for_metrics{0.5};
constexpr double share_for_metrics = 0.02;

}  // namespace

BlockSender::BlockSender(const LoadContext& context, std::size_t case_index)
    : context_(context),
      plan_(context.plan),
      index_(case_index),
      case_(plan_.cases[case_index]),
      stats_(context.state.cases[case_index]),
      unanswered_(stats_.contenders.size()),
      has_metrics_(stats_.contenders.size(), plan_.reads_server_metrics),
      reading_metrics_(stats_.contenders.size()) {}

Block BlockSender::block_for(const RequestList& list) const {
  Block block = load::block_for(list, context_.workload);
  block.connections = case_.concurrency;
  block.threads = stats_.threads;
  return block;
}

Seconds BlockSender::warm_up(std::size_t contender) {
  return send_uncounted(contender, plan_.warmup);
}

void BlockSender::drain(std::size_t contender) { send_uncounted(contender, 1); }

Seconds BlockSender::send_uncounted(std::size_t contender, std::optional<std::int64_t> count) {
  const RequestList list{index_, contender, context_.salt, true};
  Block block = block_for(list);
  const bool one_by_one = case_.rate || plan_.find_capacity;
  if (one_by_one) block.connections = block.threads = 1;
  const std::int64_t wave =
      std::min(block.connections, context_.requests(index_).value_or(endless));
  const auto sizes = context_.workload.sizes(index_);
  block.count = count.value_or(one_by_one ? sizes + 1 : std::max(wave, sizes));
  block.opened_early = 0;
  block.cutoff = plan_.preparation_limit();
  Seconds latency{};
  std::int64_t answers = 0;
  std::string silence;
  try {
    context_.client.run(block, [&](const RequestOutcome& outcome) {
      const Reply& reply = outcome.reply;
      // The first of each size may wait for lazy set-up, which says nothing about the rest.
      if (one_by_one && outcome.position == sizes) latency = {};
      if (reply.ok() && !reply.suspended) latency = std::max(latency, reply.latency);
      if (reply.unfinished) {
        const std::scoped_lock lock(context_.state.mutex);
        stats_.contenders[contender].warm_up_cut_off = true;
      }
      const bool silent = reply.unanswered();
      answers += silent ? 0 : 1;
      if (silent) silence = reply.message;
      return answers > 0;
    });
  } catch (const Error& error) {
    answers = 0;
    silence = error.what();
  }
  if (answers == 0 && !silence.empty()) context_.state.give_up(index_, contender, silence);
  return latency;
}

bool BlockSender::start_server(std::size_t contender, std::int64_t repeat) {
  try {
    if (context_.servers != nullptr && context_.servers->start_for(contender, repeat))
      warm_up(contender);
  } catch (const Error& error) {
    context_.state.give_up(index_, contender, error.what());
  }
  return !stats_.contenders[contender].gave_up();
}

std::optional<MetricsReading> BlockSender::read_metrics(std::size_t contender) {
  const auto start = std::chrono::steady_clock::now();
  const Endpoint& endpoint = context_.workload.endpoints()[contender];
  MetricsReading reading;
  try {
    const Reply reply =
        endpoint.get_within(context_.client, endpoint.root_path() + "/metrics", metrics_limit);
    if (reply.ok()) reading = parse_server_metrics(reply.body);
    // SGLang lists its own metrics only once it has served a request.
    has_metrics_[contender] = !reading.empty() || (reply.ok() && reply.body.starts_with("# HELP"));
  } catch (const Error& error) {
    context_.state.give_up(index_, contender, error.what());
    has_metrics_[contender] = false;
  }
  reading_metrics_[contender] += std::chrono::steady_clock::now() - start;
  return has_metrics_[contender] ? std::optional(reading) : std::nullopt;
}

void BlockSender::send(const Block& block, const BlockSpec& spec) {
  const std::size_t contender = block.list->contender;
  if (!start_server(contender, spec.start)) return;
  RequestStats& stats = stats_.contenders[contender];
  const std::int64_t sent = stats.sent();
  const Seconds spent = stats.requests.wall_time;
  const bool reads = has_metrics_[contender] &&
                     reading_metrics_[contender] < time_for_metrics + (share_for_metrics * spent);
  const auto before = reads ? read_metrics(contender) : std::nullopt;
  if (!stats.gave_up()) send_and_record(context_, block, spec, unanswered_[contender]);
  const auto after = before && !stats.gave_up() ? read_metrics(contender) : std::nullopt;
  if (!before || !after) return;
  const std::scoped_lock lock(context_.state.mutex);
  stats.server_metrics.add(*before, *after, stats.sent() - sent, stats.requests.wall_time - spent);
}

void BlockSender::describe_servers() {
  if (context_.servers == nullptr) return;
  const std::scoped_lock lock(context_.state.mutex);
  for (std::size_t i = 0; i < stats_.contenders.size(); ++i)
    context_.servers->describe(i, stats_.contenders[i].row);
}

}  // namespace infermeter::load
