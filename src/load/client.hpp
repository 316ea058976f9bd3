#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "load/reply.hpp"
#include "load/url.hpp"
#include "plan/load_plan.hpp"

namespace infermeter::load {

/// Where connections go. Contenders on one server share its connections.
struct Route {
  Url url;
  std::optional<Url> proxy;
};

struct RequestList;

/// Requests to one contender. All of them have ended before the next block begins.
struct Block {
  const Route* route = nullptr;
  std::int64_t count = 1;
  std::optional<Seconds> time_limit;  ///< After which no more are started.
  std::optional<Seconds> cutoff;      ///< At this time, those that have not ended are unfinished.
  std::int64_t connections = 1;       ///< The most in flight.
  std::int64_t opened_early = 1;      ///< Connections that are opened before the clock starts.
  std::optional<double> rate;         ///< Without it, each connection sends as soon as it is free.
  Arrivals arrivals = Arrivals::poisson;
  std::uint64_t seed = 0;
  std::int64_t threads = 1;
  /// At a fixed rate, ranks draw the same arrivals, and each takes one in every `ranks`.
  std::int64_t rank = 0;
  std::int64_t ranks = 1;

  const RequestList* list = nullptr;  ///< Without one, the block cannot be shared among ranks.
  /// Called when the connections are open. The clock starts when it returns; false sends nothing.
  std::function<bool()> on_ready;

  /// Replaces the text with the bytes of the request at a position. Any thread may call it.
  std::function<void(std::int64_t position, std::string& text)> write_request;
  std::function<std::unique_ptr<ReplyReader>()> make_reader;
};

struct RequestOutcome {
  std::int64_t position = 0;
  Seconds start{};  ///< When it was due, from the start of the block.
  Seconds end{};
  Seconds lag{};  ///< By how much we sent it late with a connection free.
  bool resent = false;
  bool draining = false;  ///< It was sent after some rank had run out of requests.
  Reply reply;
};

/// Called for one outcome at a time. Returning false starts no more requests.
using Sink = std::function<bool(RequestOutcome&)>;

/// Of the busiest thread.
struct CpuUse {
  Seconds busy{};
  Seconds wall{};
};

class Client {
 public:
  Client() = default;
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  virtual ~Client() = default;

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
