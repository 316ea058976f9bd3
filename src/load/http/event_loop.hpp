#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include <boost/asio/steady_timer.hpp>

#include "base/random.hpp"
#include "load/http/connection.hpp"

namespace infermeter::load {

/// What the threads that run one block share.
struct BlockState {
  const Block& block;
  const Sink& sink;
  Clock::time_point start;
  std::atomic<std::int64_t> next_position{0};
  std::atomic<bool> stopped{false};
  std::mutex sink_mutex;
};

/// One thread's part of the client.
class EventLoop {
 public:
  explicit EventLoop(const ClientOptions& options);

  /// Opens this thread's share of the connections. `peer` is copied the first time that it is seen.
  void prepare(BlockState& state, const Peer& peer, std::int64_t thread);
  /// Sends until the block has no more requests, and waits for the replies.
  void run();
  void close_connections();

 private:
  struct Pool {
    Peer peer;
    std::deque<Connection> connections;
  };
  using Timer =
      asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, asio::io_context::executor_type>;

  [[nodiscard]] std::int64_t share_of(std::int64_t total) const;
  Connection* free_connection();
  bool launch(Connection& connection, Clock::time_point due);
  void send_turn(Connection& connection, std::int64_t turn, Clock::time_point due);
  [[nodiscard]] std::int64_t take_position();
  void skip_arrivals(std::int64_t count);
  void wake_thinkers();
  void dismiss_thinkers();
  void release_arrivals();
  void on_done(Connection& connection);
  void deliver(RequestOutcome& outcome);
  void cut_off(Clock::time_point now);
  void tick();
  void wait_until_drained();

  asio::io_context io_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};
  std::vector<char> scratch_;
  Connection::Host host_;
  std::map<std::string, Pool> pools_;
  Timer ticker_{io_.get_executor()};
  Timer arrival_timer_{io_.get_executor()};
  Timer think_timer_{io_.get_executor()};

  BlockState* state_ = nullptr;
  Pool* pool_ = nullptr;
  std::int64_t thread_ = 0;
  std::size_t in_use_ = 0;  ///< This block has used so many of the pool's first connections.
  std::vector<Connection*> free_;
  std::int64_t busy_ = 0;
  bool preparing_ = false;
  bool unreachable_ = false;
  bool running_ = false;  ///< The block's clock has started, and its cutoff has not come.
  /// These connections wait until their next turns are due, and count as busy.
  std::deque<std::pair<Clock::time_point, Connection*>> thinkers_;

  // At a fixed rate, arrivals that wait for a connection are not stored: the schedule runs late.
  Random random_{0};
  Seconds next_arrival_{};
  std::int64_t next_traced_ = 0;  ///< The threads take the positions of a trace in turn.
  bool arriving_ = false;
  bool starved_ = false;  ///< An arrival is due, and no connection is free.
};

}  // namespace infermeter::load
