#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/uncopyable.hpp"
#include "load/http/url.hpp"
#include "load/reply.hpp"
#include "plan/load_plan.hpp"

namespace infermeter::load {

/// Where connections go. Contenders on one server share its connections.
struct Route {
  Url url;
  std::optional<Url> proxy;
};

struct RequestList;

/// How many requests a block has, and how they are paced.
struct Traffic {
  std::int64_t count = 1;
  std::optional<Seconds> time_limit;  ///< No request starts after this time.
  std::optional<Seconds> cutoff;      ///< At this time, those that have not ended are unfinished.
  std::int64_t connections = 1;       ///< At most this many requests are in flight.
  std::int64_t opened_early = 1;      ///< This many connections are opened before the clock starts.
  std::optional<double> rate;         ///< Without it, each connection sends as soon as it is free.
  Arrivals arrivals = Arrivals::poisson;
  std::uint64_t seed = 0;
  std::int64_t threads = 1;
  /// At a fixed rate, ranks draw the same arrivals, and each takes one in every `ranks`.
  std::int64_t rank = 0;
  std::int64_t ranks = 1;
  Seconds think_time{};  ///< It passes between a reply and its conversation's next turn.
};

/// Requests to one contender. All of them have ended before the next block begins.
struct Block : Traffic {
  const Route* route = nullptr;
  const RequestList* list = nullptr;  ///< Without one, the block cannot be shared among ranks.
  /// The clock starts when the connections are open and this has returned. False sends nothing.
  std::function<bool()> on_ready;
  /// Replaces the text with the bytes of the request at a position. Any thread may call it.
  std::function<void(std::int64_t position, std::int64_t turn, std::string& text)> write_request;
  /// If it is set, a position is a conversation of so many turns, which keeps one connection.
  std::function<std::int64_t(std::int64_t position)> turns_at;
  /// If it is set, this is when a position is due, in place of the arrivals that `rate` would draw.
  std::function<Seconds(std::int64_t position)> arrival_at;
  MakeReader make_reader;
};

struct RequestOutcome {
  std::int64_t position = 0;
  Seconds start{};  ///< It was due this long after the start of the block.
  Seconds end{};
  Seconds lag{};  ///< It was sent this late although a connection was free.
  bool resent = false;
  bool draining = false;  ///< It was sent after some rank had run out of requests.
  Reply reply;
  std::int64_t turn = 0;
  bool continues = false;  ///< Another turn of its conversation is to follow.
};

/// Takes one outcome at a time. After it has returned false, no more requests are started.
using Sink = std::function<bool(RequestOutcome&)>;

/// The CPU time of the client's busiest thread, and the time that passed meanwhile.
struct CpuUse {
  Seconds busy{};
  Seconds wall{};
};

class Client : public Interface {
 public:
  /// Throws `Interrupted`, dropping the requests in flight.
  virtual CpuUse run(const Block& block, const Sink& sink) = 0;
  virtual void close_connections() = 0;
};

struct ClientOptions {
  Seconds timeout{600};
  std::size_t reply_limit = limits::reply_bytes;
  std::string ca_file;
};

[[nodiscard]] std::unique_ptr<Client> make_http_client(const ClientOptions& options);

}  // namespace infermeter::load
