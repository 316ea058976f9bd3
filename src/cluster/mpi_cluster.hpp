#pragma once

#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "base/units.hpp"
#include "cluster/cluster.hpp"
#include "cluster/mpi_library.hpp"

namespace infermeter {

/// These are the ranks of an MPI job. A thread of its own moves the messages, because MPI's own
/// waits spin on a core that is being measured, and never end if a rank has died. When a rank fails
/// or falls silent, the others are interrupted.
class MpiCluster final : public Cluster {
 public:
  MpiCluster();
  ~MpiCluster() override;

  /// Tells the other ranks why this one is leaving early.
  void give_up(const std::string& reason);
  /// Says why this rank was interrupted, if another was the cause.
  [[nodiscard]] std::string trouble();

 private:
  enum class Kind : std::uint8_t { up, down, heartbeat, farewell };
  struct Header {
    std::uint64_t bytes = 0;
    std::uint64_t kind = 0;
  };
  /// A message travels as a header and then its text.
  struct Transfer {
    int peer = 0;
    Header header;
    std::string text;
    std::vector<MpiLibrary::Request> requests;
  };
  struct Peer {
    Transfer incoming;
    bool has_header = false;
    bool has_left = false;
    Seconds silence{};
  };

  void post(int to, Lane lane, std::string text) override;
  void on_waiting(bool begins) override;
  void queue(int to, Kind kind, std::string text);
  void note_trouble(const std::string& message);

  void work(std::promise<void>& ready);
  /// Returns whether all ranks took their leave.
  bool exchange_messages(const MpiLibrary& mpi);
  void send_queued(const MpiLibrary& mpi);
  void receive_from(const MpiLibrary& mpi, Peer& peer);

  std::mutex queue_mutex_;
  std::condition_variable wake_;
  std::list<Transfer> queued_;
  std::string trouble_;
  std::string farewell_;
  bool leaving_ = false;
  std::atomic<int> waiting_{0};

  // Only the thread uses these. MPI may hold on to their addresses, so they never move.
  std::list<Transfer> sending_;
  std::list<Peer> peers_;
  std::jthread thread_;
};

}  // namespace infermeter
