#include "base/error.hpp"
#include "load/ranks/messages.hpp"
#include "load/ranks/ranks.hpp"

namespace infermeter::load {
namespace {

/// Outcomes that come closer together than this share a message.
constexpr Seconds batch_period{0.02};

void send_share(const BlockShare& share, Cluster& cluster, Client& client,
                const RequestSource& source) {
  Block block = block_for(share.list, source);
  static_cast<Traffic&>(block) = share.traffic;
  block.write_request = [&share, write = block.write_request](std::int64_t own, std::string& text) {
    write(share.position_of(own), text);
  };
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
      outcome.position = share.position_of(outcome.position);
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

void follow_leader(Cluster& cluster, Client& client, const RequestSource& source) {
  for (;;) {
    const std::string text = cluster.hear_leader();
    const MessageKind kind = kind_of(text);
    if (kind == MessageKind::dismiss) return;
    if (kind == MessageKind::close_connections) client.close_connections();
    if (kind == MessageKind::share)
      send_share(content_of<BlockShare>(text), cluster, client, source);
  }
}

}  // namespace infermeter::load
