#pragma once

#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "base/units.hpp"
#include "cluster/cluster.hpp"
#include "cluster/mpi_library.hpp"

namespace infermeter {

/// The ranks of an MPI job. A thread of its own moves the letters, because MPI's own waits spin on
/// a core that is being measured, and never end if a rank has died. When a rank fails or falls
/// silent, the others are interrupted.
class MpiCluster final : public Cluster {
 public:
  MpiCluster();
  ~MpiCluster() override;

  /// Tells the other ranks why this one is leaving early.
  void give_up(const std::string& reason);
  /// Why this rank was interrupted, if another was the cause.
  [[nodiscard]] std::string trouble();

 private:
  enum class Kind : std::uint8_t { up, down, heartbeat, farewell };
  struct Envelope {
    std::uint64_t bytes = 0;
    std::uint64_t kind = 0;
  };
  /// An envelope and then its text, on their way.
  struct Parcel {
    int peer = 0;
    Envelope envelope;
    std::string text;
    std::vector<MpiLibrary::Request> requests;
  };
  struct Peer {
    Parcel incoming;
    bool has_envelope = false;
    bool has_left = false;
    Seconds silence{};
  };

  void post(int to, Lane lane, std::string text) override;
  void on_waiting(bool begins) override;
  void queue(int to, Kind kind, std::string text);
  void note_trouble(const std::string& message);

  void work(std::promise<void>& ready);
  /// Returns whether all ranks took their leave.
  bool exchange_letters(const MpiLibrary& mpi);
  void send_queued(const MpiLibrary& mpi);
  void receive_from(const MpiLibrary& mpi, Peer& peer);

  std::mutex queue_mutex_;
  std::condition_variable wake_;
  std::list<Parcel> queued_;
  std::string trouble_;
  std::string farewell_;
  bool leaving_ = false;
  std::atomic<int> waiting_{0};

  // The thread's own. MPI may hold on to their addresses, so they never move.
  std::list<Parcel> sending_;
  std::list<Peer> peers_;
  std::jthread thread_;
};

}  // namespace infermeter
