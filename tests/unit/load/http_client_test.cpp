// The HTTP client, against servers on loopback that misbehave in one way each.
#include <arpa/inet.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "load/client.hpp"
#include "support.hpp"
#include "sys/descriptor.hpp"

namespace infermeter::load {
namespace {

constexpr std::string_view ok_response = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// The server's end of one connection, which closes when its handler returns.
struct Accepted {
  Descriptor socket;
  int number = 0;

  /// Returns the next request, which has no body, or nothing if the client has closed.
  std::string request() const {
    std::string text;
    for (char c = 0; !text.ends_with("\r\n\r\n"); text += c) {
      if (::recv(socket.get(), &c, 1, 0) != 1) return {};
    }
    return text;
  }
  void send(std::string_view bytes) const {
    ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  void answer(std::string_view bytes) const {
    if (!request().empty()) send(bytes);
  }
  void answer_all(std::string_view bytes) const {
    while (!request().empty()) send(bytes);
  }
  void stall() const { answer_all(""); }
  void reset_on_close() const {
    const linger at_once{1, 0};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  }
};

/// Gives each connection a thread. The client must be destroyed first, so that they all end.
class LoopbackServer {
 public:
  /// Without a handler, the port is held but refuses connections.
  explicit LoopbackServer(const std::function<void(const Accepted&)>& handler = {})
      : listener_(::socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(::bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    ::getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size);
    url = parse_url(fmt::format("127.0.0.1:{}", ntohs(address.sin_port)));
    if (!handler) return;
    EXPECT_EQ(::listen(listener_.get(), SOMAXCONN), 0);
    acceptor_ = std::jthread([this, handler] {
      std::vector<std::jthread> threads;
      for (int fd = 0; (fd = ::accept(listener_.get(), nullptr, nullptr)) >= 0;)
        threads.emplace_back(
            [&, fd, number = connections++] { handler({Descriptor(fd), number}); });
    });
  }
  ~LoopbackServer() { ::shutdown(listener_.get(), SHUT_RDWR); }

  Url url;
  std::atomic<int> connections = 0;

 private:
  Descriptor listener_;
  std::jthread acceptor_;
};

Block block_of(std::int64_t count) {
  Block block;
  block.count = count;
  block.make_reader = [] { return read_raw(); };
  block.write_request = [](std::int64_t, std::int64_t, std::string& text) {
    text = "GET / HTTP/1.1\r\n\r\n";
  };
  return block;
}

std::vector<RequestOutcome> outcomes_of(const Route& route, Block block,
                                        const ClientOptions& options = {20s}) {
  std::vector<RequestOutcome> outcomes;
  block.route = &route;
  make_http_client(options)->run(block, [&](const RequestOutcome& outcome) {
    outcomes.push_back(outcome);
    return true;
  });
  return outcomes;
}

/// Returns "ok", "resent" or "unfinished" for each request, or else its cause and message.
std::vector<std::string> fates_of(const Route& route, const Block& block,
                                  const ClientOptions& options = {20s}) {
  std::vector<std::string> fates;
  for (const RequestOutcome& outcome : outcomes_of(route, block, options)) {
    const Reply& reply = outcome.reply;
    const char* success = outcome.resent ? "resent" : "ok";
    const char* otherwise = reply.unfinished ? "unfinished" : success;
    fates.push_back(reply.cause.empty() ? otherwise : reply.cause + ": " + reply.message);
  }
  return fates;
}

using testing::AnyOf;
using testing::Each;
using testing::StartsWith;

TEST(HttpClient, NamesEachBadResponseAndThenRecovers) {
  const std::string head = "HTTP/1.1 200 OK\r\n";
  const std::string closing = "Connection: close\r\nContent-Length: ";
  const std::vector<std::pair<std::string, std::string>> responses{
      {"", "reset: the server closed the connection without a reply"},
      {"HTTP/1.1 200", "cut-off: "},
      {head + "Content-Length: 9\r\n\r\nshort", "cut-off: "},
      {head + "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n", "cut-off: "},
      {head + "Transfer-Encoding: chunked\r\n\r\nzz\r\n", "protocol: "},
      {"SSH-2.0-server\r\n\r\n", "protocol: "},
      {head + "Content-Length: 1001\r\n\r\n" + std::string(1001, 'a'), "too-large: "},
      {"HTTP/1.1 500 Oops\r\nContent-Length: 14\r\n\r\n{\"error\":\"no\"}", "http-500: no"},
      {"HTTP/1.1 408 Late\r\n" + closing + "0\r\n\r\n", "http-408: an empty body"},
      {"HTTP/1.1 307 Go\r\nLocation: /b?sig=secret\r\n" + closing + "0\r\n\r\n",
       "http-307: the server redirects to /b, and"},
      {"HTTP/1.1 100 Continue\r\n\r\n" + head + closing + "2\r\n\r\nok", "ok"},
      {head + "\r\na body that ends with the connection", "ok"}};
  for (const auto& one : responses) {
    const LoopbackServer server(
        [&](const Accepted& peer) { peer.answer(peer.number == 0 ? one.first : ok_response); });
    EXPECT_THAT(fates_of({server.url}, block_of(2), {20s, 1000}),
                ElementsAre(StartsWith(one.second), "ok"))
        << one.first;
  }
}

TEST(HttpClient, AResetIsAFailureEvenWithinABodyWithoutALength) {
  for (const char* start : {"", "HTTP/1.1 200 OK\r\n\r\nhalf"}) {
    const LoopbackServer server([&](const Accepted& peer) {
      peer.answer(start);
      peer.reset_on_close();
    });
    EXPECT_THAT(fates_of({server.url}, block_of(1)), ElementsAre(StartsWith("reset: "))) << start;
  }
}

TEST(HttpClient, DoesNotResendARequestThatTheServerReadAndDropped) {
  const LoopbackServer server([](const Accepted& peer) {
    peer.answer(ok_response);
    peer.answer(ok_response);
    peer.answer("");
    peer.reset_on_close();
  });
  EXPECT_THAT(fates_of({server.url}, block_of(4)),
              ElementsAre("ok", "ok", StartsWith("reset: "), "ok"));
}

TEST(HttpClient, AnUnannouncedCloseIsNoFailure) {
  for (const std::string_view response :
       {ok_response, {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"}}) {
    const LoopbackServer server([&](const Accepted& peer) { peer.answer(response); });
    const std::vector<std::string> fates = fates_of({server.url}, block_of(8));
    ASSERT_THAT(fates, Each(AnyOf("ok", "resent")));
    EXPECT_EQ(fates.back(), "ok") << "by now the client should expect the close";
    EXPECT_EQ(server.connections, 8);
  }
}

TEST(HttpClient, ResendsOnceWhenA408CrossesTheRequest) {
  const LoopbackServer server([](const Accepted& peer) {
    peer.answer(ok_response);
    peer.answer("HTTP/1.1 408 Idle\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
  });
  EXPECT_THAT(fates_of({server.url}, block_of(2)), ElementsAre("ok", "resent"));
}

TEST(HttpClient, TimesOutOnAStall) {
  const LoopbackServer server([](const Accepted& peer) {
    peer.answer(peer.number == 0 ? "" : "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\na");
    peer.stall();
  });
  EXPECT_THAT(fates_of({server.url}, block_of(2), {400ms}),
              ElementsAre(StartsWith("timeout: no reply came"),
                          StartsWith("timeout: the reply did not end")));
}

TEST(HttpClient, ACutoffAlsoEndsTheArrivalsThatWaitForAConnection) {
  const LoopbackServer server(&Accepted::stall);
  Block block = block_of(5);
  block.rate = 1000;
  block.arrivals = Arrivals::even;
  block.cutoff = 100ms;
  const std::vector<RequestOutcome> outcomes = outcomes_of({server.url}, block);
  ASSERT_EQ(outcomes.size(), 5);
  for (const RequestOutcome& outcome : outcomes) {
    EXPECT_TRUE(outcome.reply.unfinished && outcome.reply.cause.empty());
    EXPECT_NEAR(outcome.start.count(), 1e-3 * static_cast<double>(outcome.position), 1e-6);
    EXPECT_GE(outcome.reply.latency, 90ms);
  }
}

TEST(HttpClient, ReportsARefusedConnection) {
  const LoopbackServer closed;
  const auto refused = StartsWith("connect: cannot connect to " + closed.url.authority());
  EXPECT_THAT(fates_of({closed.url}, block_of(2)), ElementsAre(refused, refused));
}

TEST(HttpClient, ReportsATunnelThatIsRefused) {
  const LoopbackServer behind;
  LoopbackServer proxy([&](const Accepted& peer) {
    EXPECT_EQ(peer.request(), fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n"
                                          "Proxy-Authorization: Basic bWU6cHc=\r\n\r\n",
                                          behind.url.authority()));
    if (peer.number == 0) peer.send("HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n");
  });
  proxy.url.credentials = "me:pw";
  Block block = block_of(2);
  block.opened_early = 0;
  EXPECT_THAT(fates_of({parse_url("https://" + behind.url.authority()), proxy.url}, block),
              ElementsAre(HasSubstr("the proxy refused the tunnel: http-407"),
                          HasSubstr("the proxy closed the connection")));
}

TEST(HttpClient, ThreadsSendEachRequestOnceOnConnectionsThatTheyKeep) {
  for (const std::optional<double> rate : {std::optional<double>(), {5000}}) {
    const std::string large =
        "HTTP/1.1 200 OK\r\nContent-Length: 200000\r\n\r\n" + std::string(200'000, 'a');
    const LoopbackServer server([&](const Accepted& peer) { peer.answer_all(large); });
    Block block = block_of(200);
    block.threads = 3;
    block.connections = block.opened_early = 7;
    block.rate = rate;
    std::multiset<std::int64_t> positions;
    for (const RequestOutcome& outcome : outcomes_of({server.url}, block)) {
      EXPECT_TRUE(outcome.reply.ok()) << outcome.reply.message;
      positions.insert(outcome.position);
    }
    for (std::int64_t position = 0; position < 200; ++position)
      ASSERT_EQ(positions.count(position), 1);
    EXPECT_EQ(positions.size(), 200);
    EXPECT_LE(server.connections, 7);
  }
}

/// Returns a server's context with a new certificate for localhost, which is also written to
/// `path`.
std::shared_ptr<SSL_CTX> self_signed_context(const std::string& path) {
  const std::shared_ptr<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"),
                                      EVP_PKEY_free);
  const std::shared_ptr<X509> certificate(X509_new(), X509_free);
  X509_NAME* name = X509_get_subject_name(certificate.get());
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("localhost"), -1, -1, 0);
  X509_set_issuer_name(certificate.get(), name);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), nullptr);
  const std::shared_ptr<BIO> file(BIO_new_file(path.c_str(), "w"), BIO_free);
  PEM_write_bio_X509(file.get(), certificate.get());
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_use_certificate(context.get(), certificate.get());
  SSL_CTX_use_PrivateKey(context.get(), key.get());
  return context;
}

TEST(HttpClient, ChecksTheCertificateAndTheClosureAlert) {
  const std::string path = fmt::format("{}/certificate-{}.pem", testing::TempDir(), ::getpid());
  const std::shared_ptr<SSL_CTX> context = self_signed_context(path);
  // Every connection is first a proxy's, so that the name localhost is never looked up.
  const LoopbackServer server([&](const Accepted& peer) {
    sigset_t broken_pipe{};
    sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    peer.answer("HTTP/1.1 200 OK\r\n\r\n");
    const std::shared_ptr<SSL> session(SSL_new(context.get()), SSL_free);
    SSL_set_fd(session.get(), peer.socket.get());
    std::array<char, 256> request{};
    if (SSL_accept(session.get()) != 1) return;
    SSL_read(session.get(), request.data(), request.size());
    const std::string_view response = "HTTP/1.1 200 OK\r\n\r\nno length";
    SSL_write(session.get(), response.data(), static_cast<int>(response.size()));
    if (peer.number == 0) SSL_shutdown(session.get());
  });
  const Route named{parse_url("https://localhost:" + server.url.port), server.url};
  const Route by_address{parse_url("https://" + server.url.authority()), server.url};
  const ClientOptions trusting{20s, 1000, path};
  EXPECT_THAT(fates_of(named, block_of(2), trusting),
              ElementsAre("ok", "cut-off: the TLS connection ended without a closure alert"));
  const auto untrusted = ElementsAre(StartsWith("tls: the certificate is not trusted"));
  EXPECT_THAT(fates_of(by_address, block_of(1), trusting), untrusted);
  EXPECT_THAT(fates_of(named, block_of(1)), untrusted);
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace infermeter::load
