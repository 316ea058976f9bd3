#include "cluster/mpi_cluster.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "sys/interrupt.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr Seconds heartbeat_period = 500ms;
constexpr Seconds longest_silence = 10s;

}  // namespace

MpiCluster::MpiCluster() {
  std::promise<void> ready;
  std::future<void> started = ready.get_future();
  thread_ = std::jthread([this, ready = std::move(ready)]() mutable { work(ready); });
  started.get();
}

MpiCluster::~MpiCluster() {
  const std::scoped_lock lock(queue_mutex_);
  leaving_ = true;
  wake_.notify_all();
}

void MpiCluster::give_up(const std::string& reason) {
  const std::scoped_lock lock(queue_mutex_);
  farewell_ = fmt::format("rank {}: {}", rank(), reason);
}

std::string MpiCluster::trouble() {
  const std::scoped_lock lock(queue_mutex_);
  return trouble_;
}

void MpiCluster::note_trouble(const std::string& message) {
  const std::scoped_lock lock(queue_mutex_);
  if (trouble_.empty()) trouble_ = message;
  hold_interrupt(true);
}

void MpiCluster::post(int to, Lane lane, std::string text) {
  if (to == rank()) return deliver(lane, {to, std::move(text)});
  queue(to, lane == Lane::up ? Kind::up : Kind::down, std::move(text));
}

void MpiCluster::on_waiting(bool begins) {
  waiting_ += begins ? 1 : -1;
  if (begins) wake_.notify_all();
}

void MpiCluster::queue(int to, Kind kind, std::string text) {
  const std::scoped_lock lock(queue_mutex_);
  queued_.push_back({to, {text.size(), static_cast<std::uint64_t>(kind)}, std::move(text)});
  wake_.notify_all();
}

void MpiCluster::work(std::promise<void>& ready) {
  std::optional<MpiLibrary> mpi;
  try {
    mpi.emplace();
  } catch (const Error&) {
    return ready.set_exception(std::current_exception());
  }
  set_place(mpi->rank, mpi->size);
  ready.set_value();
  try {
    if (exchange_messages(*mpi)) mpi->finalize();
  } catch (const Error& error) {
    note_trouble(error.what());
  }
}

void MpiCluster::send_queued(const MpiLibrary& mpi) {
  std::unique_lock lock(queue_mutex_);
  std::list<Transfer> fresh = std::exchange(queued_, {});
  lock.unlock();
  for (Transfer& transfer : fresh) {
    const auto peer =
        std::ranges::find(peers_, transfer.peer, [](Peer& one) { return one.incoming.peer; });
    if (peer->silence > longest_silence) continue;
    transfer.requests = {mpi.send(&transfer.header, sizeof(Header), transfer.peer),
                         mpi.send(transfer.text.data(), transfer.text.size(), transfer.peer)};
  }
  sending_.splice(sending_.end(), fresh);
  std::erase_if(sending_, [&](const Transfer& transfer) { return transfer.requests.empty(); });
  for (Transfer& transfer : sending_) {
    while (!transfer.requests.empty() && mpi.has_finished(transfer.requests.back()))
      transfer.requests.pop_back();
  }
}

void MpiCluster::receive_from(const MpiLibrary& mpi, Peer& peer) {
  Transfer& transfer = peer.incoming;
  while (!peer.has_left) {
    if (transfer.requests.empty())
      transfer.requests = {mpi.receive(&transfer.header, sizeof(Header), transfer.peer)};
    if (!mpi.has_finished(transfer.requests[0])) return;
    peer.silence = {};
    peer.has_header = !peer.has_header;
    if (peer.has_header) {
      transfer.text.resize(transfer.header.bytes);
      transfer.requests = {mpi.receive(transfer.text.data(), transfer.text.size(), transfer.peer)};
      continue;
    }
    transfer.requests.clear();
    const auto kind = static_cast<Kind>(transfer.header.kind);
    peer.has_left = kind == Kind::farewell;
    if (peer.has_left && !transfer.text.empty()) note_trouble(transfer.text);
    if (kind == Kind::up || kind == Kind::down)
      deliver(kind == Kind::up ? Lane::up : Lane::down,
              {transfer.peer, std::exchange(transfer.text, {})});
  }
}

bool MpiCluster::exchange_messages(const MpiLibrary& mpi) {
  for (int other = 0; other < size(); ++other) {
    if ((other == 0) != leads()) peers_.emplace_back().incoming.peer = other;
  }
  const auto tell_all = [&](Kind kind, const std::string& text) {
    for (const Peer& peer : peers_) queue(peer.incoming.peer, kind, text);
  };
  Seconds since_heartbeat{};
  bool said_farewell = false;
  for (auto last = std::chrono::steady_clock::now();;) {
    const auto now = std::chrono::steady_clock::now();
    // Time for which the whole job was suspended is nobody's silence.
    const Seconds step = std::min<Seconds>(now - std::exchange(last, now), 1s);
    since_heartbeat += step;
    if (!said_farewell && since_heartbeat > heartbeat_period) {
      tell_all(Kind::heartbeat, {});
      since_heartbeat = {};
    }
    send_queued(mpi);
    for (Peer& peer : peers_) {
      if (!peer.has_left) peer.silence += step;
      receive_from(mpi, peer);
      if (peer.silence > longest_silence)
        note_trouble(fmt::format("rank {} has not answered for {}", peer.incoming.peer,
                                 format_duration(longest_silence)));
    }

    std::unique_lock lock(queue_mutex_);
    if (said_farewell && queued_.empty()) {
      // After any trouble a rank may be gone, and finalizing would wait for it. Followers stay
      // for the leader all the same, or the launcher would end the job before it has saved.
      const bool orderly = trouble_.empty() && farewell_.empty();
      const auto is_lost = [](const Peer& peer) { return peer.silence > longest_silence; };
      if (!orderly && leads() && (sending_.empty() || since_heartbeat > 2 * heartbeat_period))
        return false;
      if (std::ranges::any_of(peers_, is_lost)) return false;
      if (sending_.empty() && std::ranges::all_of(peers_, &Peer::has_left)) return orderly;
    } else if (leaving_ && !said_farewell) {
      const std::string reason = trouble_.empty() ? farewell_ : trouble_;
      lock.unlock();
      tell_all(Kind::farewell, reason);
      said_farewell = true;
      since_heartbeat = {};
      continue;
    }
    const bool busy = waiting_ > 0 || leaving_ || !sending_.empty() ||
                      std::ranges::any_of(peers_, &Peer::has_header);
    if (queued_.empty()) wake_.wait_for(lock, busy ? 250us : 20000us);
  }
}

}  // namespace infermeter
