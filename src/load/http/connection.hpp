#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>

#include "load/client.hpp"
#include "load/http/awake_clock.hpp"
#include "load/http/keep_alive.hpp"
#include "load/http/response_parser.hpp"

namespace infermeter::load {

namespace asio = boost::asio;
using NetError = boost::system::error_code;

/// One socket, with TLS on it or not. Pending operations keep it alive after its owner lets go.
struct Link {
  using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

  explicit Link(asio::io_context& io) : socket(io.get_executor()) {}

  template <class Handler>
  void read_some(Handler handler) {
    if (tls) {
      tls->async_read_some(asio::buffer(buffer), std::move(handler));
    } else {
      socket.async_read_some(asio::buffer(buffer), std::move(handler));
    }
  }

  template <class Handler>
  void write_some(std::string_view bytes, Handler handler) {
    if (tls) {
      tls->async_write_some(asio::const_buffer(bytes.data(), bytes.size()), std::move(handler));
    } else {
      socket.async_write_some(asio::const_buffer(bytes.data(), bytes.size()), std::move(handler));
    }
  }

  Socket socket;
  std::optional<asio::ssl::stream<Socket&>> tls;
  std::array<char, 4096> buffer{};
};

/// What one thread's connections to one server share.
struct Peer {
  Route route;
  std::vector<asio::ip::tcp::endpoint> addresses;  ///< The one that last worked comes first.
  asio::ssl::context* tls = nullptr;
  /// Each contender has its own route, and a server may treat their requests differently.
  std::map<const Route*, std::array<KeepAlive, 4>> habits;
  std::span<KeepAlive> keep_alive;  ///< These are for the block under way, by `ReplyForm`.
};

/// Carries one request at a time, and opens its socket again whenever that is needed.
class Connection {
 public:
  struct Host {
    asio::io_context& io;
    const ClientOptions& options;
    /// Connections share it, so that large bodies pass through one buffer in the cache.
    std::span<char> scratch;
    std::function<void(Connection&)> on_done;
    AwakeClock clock;
  };

  Connection(Host& host, Peer& peer) : host_(host), peer_(peer) {}

  /// Only connects; `on_done` follows, and `outcome` says whether it worked.
  void open();
  /// Sends `request` and fills in `outcome.reply`, with times that count from `due`.
  void send(Clock::time_point due);
  /// Fails whatever has taken too long.
  void check_deadline(Clock::time_point now);
  /// Ends the request under way, if there is one, as unfinished.
  void cut_off(Clock::time_point now);
  /// Closes the socket and forgets the request.
  void abandon();
  /// Says whether a stream has just ended, on a server that may be about to close the connection.
  [[nodiscard]] bool may_be_closing();

  [[nodiscard]] bool is_open() const { return link_ != nullptr; }
  [[nodiscard]] Clock::time_point finished_at() const { return idle_since_; }

  std::string request;
  std::unique_ptr<ReplyReader> reader;
  RequestOutcome outcome;

 private:
  enum class State : std::uint8_t { idle, connecting, tunnelling, shaking_hands, exchanging };

  void connect(std::size_t address);
  void tunnel();
  void shake_hands();
  void on_ready();
  void transmit();
  void write(std::string_view bytes);
  void read(std::shared_ptr<Link> link);
  void on_read(const std::shared_ptr<Link>& link, NetError error, std::size_t size);
  /// Returns whether more is expected.
  bool consume(std::string_view bytes);
  void on_closed(const NetError& error);
  [[nodiscard]] bool was_closed_while_idle(bool orderly);
  [[nodiscard]] bool was_suspended() const;
  void resend();
  [[nodiscard]] Clock::time_point after(Seconds time);
  void close();
  void fail(const char* why, const std::string& message);
  void finish(Clock::time_point now);

  Host& host_;
  Peer& peer_;
  std::shared_ptr<Link> link_;
  State state_ = State::idle;
  ResponseParser parser_;
  std::string tunnel_request_;
  bool has_request_ = false;
  bool writing_ = false;
  std::size_t address_ = 0;
  std::int64_t replies_ = 0;  ///< This many have come on the present socket.
  ReplyForm last_form_ = ReplyForm::whole;
  KeepAlive* keep_alive_ = nullptr;  ///< It is for the last reply's contender and form.
  std::int64_t suspensions_before_ = 0;
  Clock::time_point due_;
  Clock::time_point started_at_;
  Clock::time_point deadline_;
  Clock::time_point idle_since_;
};

}  // namespace infermeter::load
