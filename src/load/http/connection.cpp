#include "load/http/connection.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <boost/asio/post.hpp>
#include <fmt/core.h>

#include "base/error.hpp"

namespace infermeter::load {
namespace {

using namespace std::chrono_literals;

/// This is long enough for two lost SYNs, and short enough to give up on a dead host quickly.
constexpr Seconds connect_timeout = 4s;
/// One connection may read this many scratch buffers before the others get their turn.
constexpr int reads_in_a_row = 16;

/// A server that closes after every reply does so within this time, unless it is very busy.
constexpr auto prompt_close = 50ms;

/// Ends the block if the client's own machine is what keeps it from connecting.
void require_resources(const NetError& error) {
  if (error == asio::error::no_descriptors ||
      error == boost::system::errc::too_many_files_open_in_system) {
    fail(Cause::runtime,
         "the client ran out of file descriptors, and each connection needs one; raise the limit "
         "with ulimit -n, or lower --concurrency");
  }
}

}  // namespace

Clock::time_point Connection::after(Seconds time) {
  return host_.clock.now() + std::chrono::duration_cast<Clock::duration>(time);
}

void Connection::open() {
  has_request_ = false;
  outcome.reply.clear();
  due_ = started_at_ = host_.clock.now();
  connect(0);
}

void Connection::send(Clock::time_point due) {
  has_request_ = true;
  outcome.reply.clear();
  outcome.resent = false;
  due_ = due;
  started_at_ = host_.clock.now();
  suspensions_before_ = host_.clock.suspensions();
  if (link_) return transmit();
  connect(0);
}

void Connection::connect(std::size_t address) {
  close();
  link_ = std::make_shared<Link>(host_.io);
  state_ = State::connecting;
  address_ = address;
  deadline_ = after(std::min(connect_timeout, host_.options.timeout));
  link_->socket.async_connect(
      peer_.addresses[address], [this, link = link_](const NetError& error) {
        if (link != link_) return;
        require_resources(error);
        if (error && address_ + 1 < peer_.addresses.size()) return connect(address_ + 1);
        if (error) return fail(cause::connect, error.message());
        std::swap(peer_.addresses[0], peer_.addresses[address_]);
        NetError ignored;
        link->socket.set_option(asio::ip::tcp::no_delay(true), ignored);
        link->socket.non_blocking(true, ignored);
        deadline_ = after(std::min(4 * connect_timeout, host_.options.timeout));
        if (peer_.tls == nullptr) return on_ready();
        peer_.route.proxy ? tunnel() : shake_hands();
      });
}

void Connection::tunnel() {
  state_ = State::tunnelling;
  const Url& proxy = *peer_.route.proxy;
  tunnel_request_ = fmt::format(
      "CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", peer_.route.url.authority(true),
      proxy.credentials.empty() ? ""
                                : "Proxy-Authorization: Basic " + proxy.basic_token() + "\r\n");
  parser_.begin(nullptr, outcome.reply, host_.options.reply_limit);
  write(tunnel_request_);
  read(link_);
}

void Connection::shake_hands() {
  state_ = State::shaking_hands;
  SSL* session = link_->tls.emplace(link_->socket, *peer_.tls).native_handle();
  std::string host = peer_.route.url.host;
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
    SSL_set1_host(session, host.c_str());
    SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
  }
  link_->tls->async_handshake(
      asio::ssl::stream_base::client, [this, session, link = link_](const NetError& error) {
        if (link != link_) return;
        if (!error) return on_ready();
        const long verdict = SSL_get_verify_result(session);
        fail(cause::tls, verdict == X509_V_OK
                             ? "the TLS handshake failed: " + error.message()
                             : fmt::format("the certificate is not trusted: {}; see --cacert",
                                           X509_verify_cert_error_string(verdict)));
      });
}

// A read is always pending on an open socket, which is how a close while idle is noticed.
void Connection::on_ready() {
  idle_since_ = host_.clock.now();
  read(link_);
  has_request_ ? transmit() : finish(idle_since_);
}

void Connection::transmit() {
  state_ = State::exchanging;
  deadline_ = started_at_ + std::chrono::duration_cast<Clock::duration>(host_.options.timeout);
  parser_.begin(reader.get(), outcome.reply, host_.options.reply_limit);
  std::string_view rest = request;
  if (!link_->tls) {
    // Nearly always all of it fits, which saves a trip through the event loop.
    NetError ignored;
    rest.remove_prefix(
        link_->socket.write_some(asio::const_buffer(rest.data(), rest.size()), ignored));
  }
  if (!rest.empty()) write(rest);
}

void Connection::write(std::string_view bytes) {
  writing_ = true;
  link_->write_some(bytes, [this, bytes, link = link_](const NetError& error, std::size_t size) {
    // After an error the pending read reports it, and may yet bring an early refusal.
    if (link != link_ || error) return;
    writing_ = false;
    if (size < bytes.size()) write(bytes.substr(size));
  });
}

void Connection::read(std::shared_ptr<Link> link) {
  Link& target = *link;
  target.read_some([this, link = std::move(link)](const NetError& error, std::size_t size) mutable {
    if (link != link_) return;
    const bool tunnelling = state_ == State::tunnelling;
    on_read(link, error, size);
    if (link != link_ || tunnelling != (state_ == State::tunnelling)) return;
    if (state_ != State::exchanging || parser_.has_begun()) return read(std::move(link));
    // Asio tries every read at once, which finds nothing just after a request has gone out. Behind
    // the other connections' work it often finds the reply, and saves a third of the system calls.
    asio::post(host_.io, [this, link = std::move(link)]() mutable {
      if (link == link_) read(std::move(link));
    });
  });
}

void Connection::on_read(const std::shared_ptr<Link>& link, NetError error, std::size_t size) {
  if (error) return on_closed(error);
  bool more = consume({link->buffer.data(), size}) && size == link->buffer.size() && !link->tls;
  for (int i = 0; more && i < reads_in_a_row; ++i) {
    size = link->socket.read_some(asio::mutable_buffer(host_.scratch.data(), host_.scratch.size()),
                                  error);
    if (error == asio::error::would_block) return;
    if (error) return on_closed(error);
    more = consume({host_.scratch.data(), size});
  }
}

bool Connection::consume(std::string_view bytes) {
  if (state_ == State::idle) {
    close();  // servers announce the end of an idle connection with a 408
    return false;
  }
  const Clock::time_point now = host_.clock.now();
  // The loop looks at deadlines only now and then, and a late reply must not slip between.
  if (state_ == State::exchanging && now >= deadline_) {
    check_deadline(now);
    return false;
  }
  const ResponseParser::Progress progress = parser_.feed(bytes, now - due_);
  if (progress == ResponseParser::Progress::more) return true;
  outcome.reply.latency = now - due_;
  if (progress == ResponseParser::Progress::done) parser_.conclude();
  if (state_ == State::tunnelling) {
    const std::string refusal = std::exchange(outcome.reply.cause, {});
    refusal.empty() ? shake_hands()
                    : fail(cause::connect, "the proxy refused the tunnel: " + refusal);
    return false;
  }
  // The server announced the end of an idle connection just as this request went out
  // (RFC 9110, 15.5.9).
  if (!parser_.keeps_alive() && outcome.reply.cause == "http-408" && replies_ > 0 &&
      !outcome.resent && now - started_at_ < 1s) {
    resend();
    return false;
  }
  if (replies_++ > 0) keep_alive_->note_kept();
  last_form_ = parser_.form();
  keep_alive_ = &peer_.keep_alive[static_cast<std::size_t>(last_form_)];
  // After a fault of its own a server may close without notice, as uvicorn does, and the next
  // request could be another contender's.
  const bool faulted = !outcome.reply.ok() && (parser_.status() < 300 || parser_.status() == 500);
  if (progress == ResponseParser::Progress::broken || !parser_.keeps_alive() || writing_ ||
      faulted || keep_alive_->always_closes())
    close();
  finish(now);
  return false;
}

/// Says whether the close was under way before the server saw our request, which is then safe to
/// send again. A server that drops a request it has read must count as a failure.
bool Connection::was_closed_while_idle(bool orderly) {
  if (replies_ == 0 || outcome.resent) return false;
  int unacknowledged = 0;
  ::ioctl(link_->socket.native_handle(), SIOCOUTQ, &unacknowledged);
  // A close acknowledges all that arrived before it. A reset does not, so it needs more evidence.
  if ((unacknowledged > 0 || writing_) && (orderly || started_at_ - idle_since_ > 1s)) return true;
  // Some servers close after every reply of some form, without saying so.
  return !keep_alive_->has_kept() && host_.clock.now() - idle_since_ < 1s;
}

bool Connection::may_be_closing() {
  return link_ && replies_ > 0 && last_form_ == ReplyForm::stream && !keep_alive_->has_kept() &&
         host_.clock.now() - idle_since_ < prompt_close;
}

bool Connection::was_suspended() const { return host_.clock.suspensions() != suspensions_before_; }

void Connection::resend() {
  outcome.reply.clear();
  outcome.resent = true;
  connect(0);
}

void Connection::on_closed(const NetError& error) {
  const Clock::time_point now = host_.clock.now();
  if (state_ == State::idle) {
    if (may_be_closing()) keep_alive_->note_closed();
    return close();
  }
  if (state_ == State::tunnelling) return fail(cause::connect, "the proxy closed the connection");
  const bool orderly = error == asio::error::eof || error == asio::ssl::error::stream_truncated ||
                       error == asio::error::broken_pipe;
  if (!parser_.has_begun() && was_closed_while_idle(orderly)) {
    keep_alive_->note_crossed();
    return resend();
  }
  // A server may well drop a client that has stopped reading.
  if (was_suspended() && !outcome.resent && !(orderly && parser_.ends_with_connection()))
    return resend();
  if (!orderly) return fail(cause::reset, error.message());
  if (!parser_.has_begun())
    return fail(cause::reset, "the server closed the connection without a reply");
  // Over TLS, only the closure alert shows that a body without a length is whole (RFC 9112, 9.8).
  if (error == asio::ssl::error::stream_truncated && !reader->reads_body())
    return fail(cause::cut_off, "the TLS connection ended without a closure alert");
  outcome.reply.latency = now - due_;
  if (parser_.feed_end() == ResponseParser::Progress::done) parser_.conclude();
  close();
  finish(now);
}

void Connection::check_deadline(Clock::time_point now) {
  if (state_ == State::idle || now < deadline_) return;
  if (state_ == State::connecting && address_ + 1 < peer_.addresses.size())
    return connect(address_ + 1);
  if (state_ != State::exchanging) return fail(cause::connect, "timed out");
  fail(cause::timeout, fmt::format("{} within {} (--timeout)",
                                   parser_.has_begun() ? "the reply did not end" : "no reply came",
                                   format_duration(host_.options.timeout)));
}

void Connection::cut_off(Clock::time_point now) {
  if (state_ == State::idle) return;
  outcome.reply.latency = now - due_;
  if (outcome.reply.ok()) {
    reader->abandon(outcome.reply);
    outcome.reply.unfinished = true;
  }
  close();
  finish(now);
}

void Connection::close() {
  NetError ignored;
  if (link_) link_->socket.close(ignored);
  link_.reset();
  replies_ = 0;
  writing_ = false;
}

void Connection::abandon() {
  close();
  state_ = State::idle;
}

void Connection::fail(const char* why, const std::string& message) {
  const Url& target = peer_.route.proxy ? *peer_.route.proxy : peer_.route.url;
  outcome.reply.fail(why,
                     std::string_view(why) == cause::connect
                         ? fmt::format("cannot connect to {}: {}", target.authority(true), message)
                         : message);
  close();
  finish(host_.clock.now());
}

void Connection::finish(Clock::time_point now) {
  state_ = State::idle;
  idle_since_ = now;
  outcome.reply.suspended = was_suspended();
  host_.on_done(*this);
}

}  // namespace infermeter::load
