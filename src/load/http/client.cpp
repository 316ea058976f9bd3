#include <sys/resource.h>

#include <barrier>
#include <ctime>
#include <filesystem>
#include <thread>

#include "base/error.hpp"
#include "load/http/event_loop.hpp"

namespace infermeter::load {
namespace {

Seconds thread_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void allow_many_sockets() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

class HttpClient final : public Client {
 public:
  explicit HttpClient(ClientOptions options) : options_(std::move(options)) {
    allow_many_sockets();
    if (!options_.ca_file.empty()) tls_context();
  }

  CpuUse run(const Block& block, const Sink& sink) override {
    const Peer& peer = peer_for(*block.route);
    const auto threads = static_cast<std::size_t>(block.threads);
    while (loops_.size() < threads) loops_.emplace_back(options_);
    BlockState state{block, sink};
    std::barrier ready(block.threads, [&]() noexcept {
      if (block.on_ready && !block.on_ready()) state.stopped = true;
      state.start = Clock::now();
    });
    std::vector<Seconds> busy(threads);
    std::vector<std::exception_ptr> failures(threads);
    const auto work = [&](std::size_t thread) {
      const auto guarded = [&](auto step) {
        try {
          if (!failures[thread]) step();
        } catch (...) {
          failures[thread] = std::current_exception();
          state.stopped = true;
        }
      };
      guarded([&] { loops_[thread].prepare(state, peer, static_cast<std::int64_t>(thread)); });
      const Seconds before = thread_time();
      ready.arrive_and_wait();
      guarded([&] { loops_[thread].run(); });
      busy[thread] = thread_time() - before;
    };
    {
      std::vector<std::jthread> helpers;
      for (std::size_t thread = 1; thread < threads; ++thread) helpers.emplace_back(work, thread);
      work(0);
    }
    for (const std::exception_ptr& failure : failures) {
      if (!failure) continue;
      close_connections();
      std::rethrow_exception(failure);
    }
    return {std::ranges::max(busy), Clock::now() - state.start};
  }

  void close_connections() override {
    for (EventLoop& loop : loops_) loop.close_connections();
  }

 private:
  asio::ssl::context& tls_context() {
    if (tls_) return *tls_;
    tls_.emplace(asio::ssl::context::tls_client).set_verify_mode(asio::ssl::verify_peer);
    NetError error;
    if (!options_.ca_file.empty()) {
      tls_->load_verify_file(options_.ca_file, error);
      if (error)
        reject_at({"--cacert"}, "--cacert: '{}' is not a readable file of PEM certificates",
                  options_.ca_file);
      return *tls_;
    }
    tls_->set_default_verify_paths(error);
    // OpenSSL is linked in, so its default path is that of the system which built us.
    for (const char* bundle :
         {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
      std::error_code ignored;
      if (std::filesystem::exists(bundle, ignored)) tls_->load_verify_file(bundle, error);
    }
    return *tls_;
  }

  /// A name is resolved once, so that no request waits for DNS.
  const Peer& peer_for(const Route& route) {
    const std::string origin = route.url.origin();
    if (const auto known = peers_.find(origin); known != peers_.end()) return known->second;
    const Url& first_hop = route.proxy ? *route.proxy : route.url;
    Peer peer{route, {}, route.url.tls ? &tls_context() : nullptr};
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (const int code =
            ::getaddrinfo(first_hop.host.c_str(), first_hop.port.c_str(), &hints, &found);
        code != 0) {
      fail(Cause::runtime, "cannot find the host '{}': {}", first_hop.host, ::gai_strerror(code));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
    for (; found != nullptr; found = found->ai_next)
      std::memcpy(peer.addresses.emplace_back().data(), found->ai_addr, found->ai_addrlen);
    return peers_.emplace(origin, std::move(peer)).first->second;
  }

  ClientOptions options_;
  std::optional<asio::ssl::context> tls_;
  std::map<std::string, Peer> peers_;
  std::deque<EventLoop> loops_;
};

}  // namespace

std::unique_ptr<Client> make_http_client(const ClientOptions& options) {
  return std::make_unique<HttpClient>(options);
}

}  // namespace infermeter::load
