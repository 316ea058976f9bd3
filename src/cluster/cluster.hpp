#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/uncopyable.hpp"

namespace infermeter {

struct Message {
  int from = 0;
  std::string text;
};

/// This is one rank's view of those that measure together. Rank 0 leads; the others talk only to
/// it, and messages arrive in the order that they were sent. Any thread may send and receive.
class Cluster : public Interface {
 public:
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool leads() const { return rank_ == 0; }

  // The leader is a follower too, and may write to itself. Waiting ends with `Interrupted`.
  void tell_leader(std::string text) { post(0, Lane::up, std::move(text)); }
  void tell(int follower, std::string text) { post(follower, Lane::down, std::move(text)); }
  [[nodiscard]] Message hear_follower() { return wait(Lane::up); }
  [[nodiscard]] std::string hear_leader() { return wait(Lane::down).text; }
  [[nodiscard]] bool leader_has_written();
  /// Waits no longer than `deadline`, but also after an interruption.
  [[nodiscard]] std::optional<Message> hear_follower_by(
      std::chrono::steady_clock::time_point deadline);

  /// Every rank calls this. The leader's `decide` gets all their texts, by rank, and each rank is
  /// given its answer. None returns before all have called.
  std::string confer(std::string text,
                     const std::function<std::string(std::vector<std::string>&)>& decide = {});

  /// Every rank calls this. The leader refuses to go on if their texts differ, and says that a rank
  /// has `what`.
  void require_same(std::string text, const std::string& what);

 protected:
  enum class Lane : std::uint8_t { up, down };

  void set_place(int rank, int size) {
    rank_ = rank;
    size_ = size;
  }
  virtual void post(int to, Lane lane, std::string text) = 0;
  /// This is called as a thread begins and ends waiting.
  virtual void on_waiting(bool /*begins*/) {}
  void deliver(Lane lane, Message message);

 private:
  Message wait(Lane lane);

  int rank_ = 0;
  int size_ = 1;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::array<std::deque<Message>, 2> boxes_;
};

/// Runs `part` on a thread for each of `size` ranks, the first on this one. If one throws, the
/// others are interrupted and its exception is thrown here.
void run_as_threads(int size, const std::function<void(Cluster&)>& part);

}  // namespace infermeter
