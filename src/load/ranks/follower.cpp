#include "load/ranks/follower.hpp"

#include "core/error.hpp"
#include "load/ranks/letters.hpp"

namespace infermeter::load {
namespace {

/// Outcomes that come closer together than this share a letter.
constexpr Seconds batch_period{0.02};

Block block_from(const Order& order, const Material& material, int rank) {
  Block block = block_for(order.script, material);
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

void obey(const Order& order, Cluster& cluster, Client& client, const Material& material) {
  Block block = block_from(order, material, cluster.rank());
  block.on_ready = [&] {
    try {
      cluster.tell_leader(letter(Subject::ready));
      return subject_of(cluster.hear_leader()) == Subject::go;
    } catch (const Interrupted&) {
      return false;
    }
  };
  std::string batch = letter(Subject::outcomes);
  Seconds sent_at = -batch_period;
  Report report;
  try {
    report.exertion = client.run(block, [&](Outcome& outcome) {
      outcome.position = order.position_of(outcome.position);
      pack(outcome, batch);
      if (outcome.end - sent_at < batch_period) return true;
      sent_at = outcome.end;
      cluster.tell_leader(std::exchange(batch, letter(Subject::outcomes)));
      return !cluster.leader_has_written();  // during a block, it writes only to end it
    });
  } catch (const Error& error) {
    report.error = error.what();
  }
  cluster.tell_leader(std::move(batch));
  cluster.tell_leader(letter(Subject::done, report));
}

}  // namespace

void follow_orders(Cluster& cluster, Client& client, const Material& material) {
  for (;;) {
    const std::string text = cluster.hear_leader();
    const Subject subject = subject_of(text);
    if (subject == Subject::dismiss) return;
    if (subject == Subject::close_connections) client.close_connections();
    if (subject == Subject::order) obey(content_of<Order>(text), cluster, client, material);
  }
}

}  // namespace infermeter::load
