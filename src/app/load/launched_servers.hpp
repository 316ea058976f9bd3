#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <vector>

#include "app/observer.hpp"
#include "load/endpoint.hpp"
#include "load/schedule/servers.hpp"
#include "sys/server_process.hpp"

namespace infermeter {

/// Runs the servers of `--launch`. As a client, it lets only the one run that a block is for.
class LaunchedServers final : public load::Client, public load::Servers {
 public:
  /// Contender `i` is reached by `endpoints[i]`, on `ports[i]`. Nothing is started yet.
  LaunchedServers(const LoadPlan& plan, std::span<const load::Endpoint> endpoints,
                  std::span<const std::uint16_t> ports, load::Client& client, Observer& observer);

  /// Starts each in turn, and so finds out whether they fit together. One that fails costs its row.
  void start_all(std::span<ContenderResult> rows);

  /// Throws if the block's server has died, with the end of its log.
  load::CpuUse run(const load::Block& block, const load::Sink& sink) override;
  void close_connections() override { client_.close_connections(); }

  [[nodiscard]] bool run_alone() const override { return alone_; }
  bool start_for(std::size_t contender, std::int64_t repeat) override;
  double watts_within(std::size_t contender, const std::function<load::Stretch()>& work) override;
  void describe(std::size_t contender, ContenderResult& row) override;

 private:
  using Moment = std::chrono::steady_clock::time_point;

  struct Server {
    std::vector<std::string> command;  ///< It is empty for a contender that has a URL.
    std::unique_ptr<ServerProcess> process;
    std::int64_t repeat = 0;
    std::vector<double> start_times;
    Memory memory;
    std::set<std::uint32_t> gpu_processes;  ///< These are the driver's numbers for its processes.
    Moment looked_at;
    Moment suspended_at;
  };

  void take_turn(std::size_t contender);
  void start(std::size_t contender);
  void wait_until_ready(std::size_t contender);
  [[nodiscard]] bool is_ready(const load::Endpoint& endpoint);
  void look_at(Server& server);
  void stop(std::size_t contender);
  void stop_all();
  [[nodiscard]] std::int64_t loaded() const;
  /// Stops the server and throws.
  [[noreturn]] void give_up(std::size_t contender, Cause cause, const std::string& what);

  const LoadPlan& plan_;
  std::span<const load::Endpoint> endpoints_;
  load::Client& client_;
  Observer& observer_;
  std::vector<Server> servers_;
  std::optional<std::size_t> running_;
  bool alone_;
};

}  // namespace infermeter
