#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "load/ranks/messages.hpp"
#include "load/ranks/ranks.hpp"

namespace infermeter::load {
namespace {

std::vector<BlockShare> divide(const Traffic& whole, const RequestList& list, std::int64_t ranks) {
  std::vector<BlockShare> shares;
  std::int64_t offset = 0;
  for (std::int64_t rank = 0; rank < ranks; ++rank) {
    const auto part_of = [&](std::int64_t total) {
      return (total / ranks) + (rank < total % ranks ? 1 : 0);
    };
    const std::int64_t stripe = whole.rate ? ranks : whole.connections;
    const std::int64_t width = whole.rate ? 1 : part_of(whole.connections);
    Traffic own = whole;
    own.count = (whole.count / stripe * width) +
                std::clamp<std::int64_t>((whole.count % stripe) - offset, 0, width);
    own.connections = part_of(whole.connections);
    own.opened_early = std::min(
        std::max<std::int64_t>(part_of(whole.opened_early), whole.opened_early > 0 ? 1 : 0),
        own.count);
    own.threads = std::min(whole.threads, whole.connections / ranks);
    own.rank = rank;
    own.ranks = ranks;
    shares.push_back({list, stripe, offset, width, own});
    offset += width;
  }
  return shares;
}

/// Passes one block's outcomes on in the order in which they ended.
class Merger {
 public:
  Merger(std::span<const BlockShare> shares, const Sink& sink) : sink_(sink) {
    for (const BlockShare& share : shares) {
      const Traffic& own = share.traffic;
      streams_.push_back({{}, own.count - (own.rate ? 0 : own.connections) + 1});
    }
  }

  void add(std::size_t rank, std::string_view bytes) {
    while (!bytes.empty()) unpack(bytes, streams_[rank].waiting.emplace_back());
  }
  void end(std::size_t rank) { streams_[rank].ended = true; }
  [[nodiscard]] bool has_ended() const { return std::ranges::all_of(streams_, &Stream::ended); }

  /// Passes on what no rank can still precede. Returns false if the sink wants no more.
  bool release() {
    bool wanted = true;
    for (Stream* next = earliest(); next != nullptr; next = earliest()) {
      RequestOutcome& outcome = next->waiting.front();
      outcome.draining = dry_since_ && outcome.start >= *dry_since_;
      if (--next->until_dry <= 0 && !dry_since_) dry_since_ = outcome.end;
      wanted = sink_(outcome) && wanted;
      next->waiting.pop_front();
    }
    return wanted;
  }

 private:
  struct Stream {
    std::deque<RequestOutcome> waiting;
    /// After this many outcomes, a connection of this rank finds nothing to send.
    std::int64_t until_dry = 0;
    bool ended = false;
  };

  Stream* earliest() {
    Stream* found = nullptr;
    for (Stream& stream : streams_) {
      if (stream.waiting.empty() && !stream.ended) return nullptr;
      if (!stream.waiting.empty() &&
          (found == nullptr || stream.waiting.front().end < found->waiting.front().end))
        found = &stream;
    }
    return found;
  }

  const Sink& sink_;
  std::vector<Stream> streams_;
  std::optional<Seconds> dry_since_;
};

class Leader final : public Client {
 public:
  Leader(Cluster& cluster, Client& own, const RequestSource& source)
      : cluster_(cluster), own_(own), own_share_([this, source] {
          try {
            follow_leader(cluster_, own_, source);
          } catch (const Interrupted&) {
            return;  // the leader's thread is interrupted too
          }
        }) {}
  ~Leader() override { tell(0, cluster_.size(), MessageKind::dismiss); }

  CpuUse run(const Block& block, const Sink& sink) override {
    const std::int64_t ranks =
        std::min({std::int64_t{cluster_.size()}, block.connections, block.count});
    if (block.list == nullptr || ranks <= 1) return own_.run(block, sink);
    const std::vector<BlockShare> shares = divide(block, *block.list, ranks);
    for (int rank = 0; rank < ranks; ++rank)
      cluster_.tell(rank, make_message(MessageKind::share, shares[static_cast<std::size_t>(rank)]));
    Merger merger(shares, sink);
    try {
      return collect(merger, static_cast<int>(ranks));
    } catch (const Interrupted&) {
      for (std::size_t rank = 0; rank < shares.size(); ++rank) merger.end(rank);
      merger.release();
      throw;
    }
  }

  void close_connections() override {
    own_.close_connections();
    tell(1, cluster_.size(), MessageKind::close_connections);
  }

 private:
  void tell(int first, int end, MessageKind kind) {
    for (int rank = first; rank < end; ++rank) cluster_.tell(rank, make_message(kind));
  }

  CpuUse collect(Merger& merger, int ranks) {
    std::vector<bool> heard(static_cast<std::size_t>(ranks));
    bool started = false;
    bool stopped = false;
    BlockReport worst;
    while (!merger.has_ended()) {
      const Message received = cluster_.hear_follower();
      const auto rank = static_cast<std::size_t>(received.from);
      const MessageKind kind = kind_of(received.text);
      if (kind == MessageKind::outcomes)
        merger.add(rank, std::string_view(received.text).substr(1));
      if (kind == MessageKind::done) {
        const auto report = content_of<BlockReport>(received.text);
        if (!report.error.empty()) worst.error = fmt::format("rank {}: {}", rank, report.error);
        if (report.cpu_use.busy > worst.cpu_use.busy) worst.cpu_use = report.cpu_use;
        merger.end(rank);
      }
      heard[rank] = heard[rank] || kind != MessageKind::outcomes;
      if (!started && std::ranges::count(heard, false) == 0) {
        tell(0, ranks, worst.error.empty() ? MessageKind::go : MessageKind::stop);
        started = true;
      }
      const bool wanted = merger.release() && worst.error.empty();
      if (started && !wanted && !std::exchange(stopped, true)) tell(0, ranks, MessageKind::stop);
    }
    if (!worst.error.empty()) throw Error(Cause::runtime, worst.error);
    return worst.cpu_use;
  }

  Cluster& cluster_;
  Client& own_;
  std::jthread own_share_;
};

}  // namespace

std::unique_ptr<Client> lead_ranks(Cluster& cluster, Client& own, const RequestSource& source) {
  return std::make_unique<Leader>(cluster, own, source);
}

}  // namespace infermeter::load
