#include "load/ranks/ranks.hpp"

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <thread>

#include "base/error.hpp"
#include "formats/archive.hpp"

namespace infermeter::load {

/// A message's first byte says which of these it is.
enum class MessageKind : char {
  // The leader sends these.
  share,
  go,
  stop,
  close_connections,
  dismiss,
  // A follower sends these.
  ready,
  outcomes,
  done,
};

/// One rank's share of a block. Of every `stripe` positions it has `width`, from `offset` on.
struct BlockShare {
  RequestList list;
  std::int64_t stripe = 1;
  std::int64_t offset = 0;
  std::int64_t width = 1;
  Traffic traffic;

  [[nodiscard]] std::int64_t position_of(std::int64_t own) const {
    return (own / width * stripe) + offset + (own % width);
  }
};

struct BlockReport {
  CpuUse cpu_use;
  std::string error;
};

INFERMETER_FIELDS(RequestList, case_index, contender, salt, warm_up, gaps, fresh, tags_repeats)
INFERMETER_FIELDS(BlockShare, list, stripe, offset, width, traffic)
INFERMETER_FIELDS(BlockReport, cpu_use, error)
INFERMETER_FIELDS(Image, extension, bytes)
INFERMETER_FIELDS(Reply, cause, message, latency, unfinished, suspended, ttft, tpot, gaps,
                  input_tokens, cached_tokens, output_tokens, server_time, server_memory,
                  image_digest, other_size, images, body)
INFERMETER_FIELDS(RequestOutcome, position, start, end, lag, resent, reply, turn, continues)

namespace {

// `pack` and `unpack` turn structs with a list of fields into bytes and back, for messages that are
// too many for JSON. Both ends must be the same build.

template <class T>
void pack(const T& value, std::string& bytes) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
  } else if constexpr (archive_detail::Record<T>) {
    visit_fields(value, [&](const char* /*name*/, const auto& field) { pack(field, bytes); });
  } else {
    pack(value.size(), bytes);
    for (const auto& item : value) pack(item, bytes);
  }
}

/// Takes the value from the front of `bytes`.
template <class T>
void unpack(std::string_view& bytes, T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    if (bytes.size() < sizeof(T)) fail(Cause::runtime, "a message from another rank is cut short");
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(T));
    bytes.remove_prefix(sizeof(T));
  } else if constexpr (archive_detail::Record<T>) {
    visit_fields(value, [&](const char* /*name*/, auto& field) { unpack(bytes, field); });
  } else {
    std::size_t size = 0;
    unpack(bytes, size);
    value.resize(std::min(size, bytes.size()));
    for (auto& item : value) unpack(bytes, item);
  }
}

template <class... Content>
std::string make_message(MessageKind kind, const Content&... content) {
  std::string bytes(1, static_cast<char>(kind));
  (pack(content, bytes), ...);
  return bytes;
}

MessageKind kind_of(const std::string& bytes) { return static_cast<MessageKind>(bytes.at(0)); }

template <class Content>
Content content_of(std::string_view bytes) {
  Content content;
  bytes.remove_prefix(1);
  unpack(bytes, content);
  return content;
}

/// Outcomes that come closer together than this share a message.
constexpr Seconds batch_period{0.02};

void send_share(const BlockShare& share, Cluster& cluster, Client& client, Workload& workload) {
  Block block = block_for(share.list, workload);
  static_cast<Traffic&>(block) = share.traffic;
  block.write_request = [&share, write = block.write_request](std::int64_t own, std::int64_t turn,
                                                              std::string& text) {
    write(share.position_of(own), turn, text);
  };
  const auto take_own_positions = [&share](auto& function) {
    if (function)
      function = [&share, whole = function](std::int64_t own) {
        return whole(share.position_of(own));
      };
  };
  take_own_positions(block.turns_at);
  take_own_positions(block.arrival_at);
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
      // The client goes by its own position for a conversation's next turn.
      const std::int64_t own = std::exchange(outcome.position, share.position_of(outcome.position));
      pack(outcome, batch);
      outcome.position = own;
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
      if (!outcome.continues && --next->until_dry <= 0 && !dry_since_) dry_since_ = outcome.end;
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
  Leader(Cluster& cluster, Client& own, Workload& workload)
      : cluster_(cluster), own_(own), own_share_([this, &workload] {
          try {
            follow_leader(cluster_, own_, workload);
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

void follow_leader(Cluster& cluster, Client& client, Workload& workload) {
  for (;;) {
    const std::string text = cluster.hear_leader();
    const MessageKind kind = kind_of(text);
    if (kind == MessageKind::dismiss) return;
    if (kind == MessageKind::close_connections) client.close_connections();
    if (kind == MessageKind::share)
      send_share(content_of<BlockShare>(text), cluster, client, workload);
  }
}

std::unique_ptr<Client> lead_ranks(Cluster& cluster, Client& own, Workload& workload) {
  return std::make_unique<Leader>(cluster, own, workload);
}

}  // namespace infermeter::load
