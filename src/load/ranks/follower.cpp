#include "load/ranks/follower.hpp"

#include "base/error.hpp"
#include "load/ranks/messages.hpp"

namespace infermeter::load {
namespace {

/// Outcomes that come closer together than this share a letter.
constexpr Seconds batch_period{0.02};

Block block_from(const BlockShare& order, const RequestSource& source, int rank) {
  Block block = block_for(order.list, source);
  block.write_request = [&order, write = block.write_request](std::int64_t own, std::string& text) {
    write(order.position_of(own), text);
  };
  block.count = order.count;
  block.time_limit = order.time_limit;
  block.cutoff = order.cutoff;
  block.connections = order.connections;
  block.opened_early = order.opened_early;
  block.rate = order.rate;
  block.arrivals = order.arrivals;
  block.seed = order.seed;
  block.threads = order.threads;
  block.rank = rank;
  block.ranks = order.ranks;
  return block;
}

void obey(const BlockShare& order, Cluster& cluster, Client& client, const RequestSource& source) {
  Block block = block_from(order, source, cluster.rank());
  block.on_ready = [&] {
    try {
      cluster.tell_leader(make_message(MessageKind::ready));
      return kind_of(cluster.hear_leader()) == MessageKind::go;
    } catch (const Interrupted&) {
      return false;
    }
  };
  std::string batch = make_message(MessageKind::outcomes);
  Seconds sent_at = -batch_period;
  BlockReport report;
  try {
    report.cpu_use = client.run(block, [&](RequestOutcome& outcome) {
      outcome.position = order.position_of(outcome.position);
      pack(outcome, batch);
      if (outcome.end - sent_at < batch_period) return true;
      sent_at = outcome.end;
      cluster.tell_leader(std::exchange(batch, make_message(MessageKind::outcomes)));
      return !cluster.leader_has_written();  // during a block, it writes only to end it
    });
  } catch (const Error& error) {
    report.error = error.what();
  }
  cluster.tell_leader(std::move(batch));
  cluster.tell_leader(make_message(MessageKind::done, report));
}

}  // namespace

void follow_orders(Cluster& cluster, Client& client, const RequestSource& source) {
  for (;;) {
    const std::string text = cluster.hear_leader();
    const MessageKind kind = kind_of(text);
    if (kind == MessageKind::dismiss) return;
    if (kind == MessageKind::close_connections) client.close_connections();
    if (kind == MessageKind::order) obey(content_of<BlockShare>(text), cluster, client, source);
  }
}

}  // namespace infermeter::load
