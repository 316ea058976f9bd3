#include "cluster/cluster.hpp"

#include <thread>

#include "base/error.hpp"
#include "sys/interrupt.hpp"

namespace infermeter {
namespace {

class ThreadRank final : public Cluster {
 public:
  ThreadRank(std::deque<ThreadRank>& all, int rank, int size) : all_(all) { set_place(rank, size); }

 private:
  void post(int to, Lane lane, std::string text) override {
    all_[static_cast<std::size_t>(to)].deliver(lane, {rank(), std::move(text)});
  }

  std::deque<ThreadRank>& all_;
};

}  // namespace

void Cluster::deliver(Lane lane, Message message) {
  const std::scoped_lock lock(mutex_);
  boxes_.at(static_cast<std::size_t>(lane)).push_back(std::move(message));
  arrived_.notify_all();
}

Message Cluster::wait(Lane lane) {
  std::deque<Message>& box = boxes_.at(static_cast<std::size_t>(lane));
  on_waiting(true);
  std::unique_lock lock(mutex_);
  // A signal handler cannot notify, so the flag is looked at now and then.
  while (box.empty() && !interrupt_pending())
    arrived_.wait_for(lock, std::chrono::milliseconds(50));
  on_waiting(false);
  if (box.empty()) throw Interrupted();
  Message message = std::move(box.front());
  box.pop_front();
  return message;
}

std::optional<Message> Cluster::hear_follower_by(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const std::deque<Message>& box = boxes_.at(static_cast<std::size_t>(Lane::up));
  if (!arrived_.wait_until(lock, deadline, [&] { return !box.empty(); })) return std::nullopt;
  lock.unlock();
  return hear_follower();
}

bool Cluster::leader_has_written() {
  const std::scoped_lock lock(mutex_);
  return !boxes_.at(static_cast<std::size_t>(Lane::down)).empty();
}

std::string Cluster::confer(std::string text,
                            const std::function<std::string(std::vector<std::string>&)>& decide) {
  tell_leader(std::move(text));
  if (leads()) {
    std::vector<std::string> texts(static_cast<std::size_t>(size_));
    for (int heard = 0; heard < size_; ++heard) {
      Message message = hear_follower();
      texts.at(static_cast<std::size_t>(message.from)) = std::move(message.text);
    }
    const std::string answer = decide ? decide(texts) : "";
    for (int follower = 0; follower < size_; ++follower) tell(follower, answer);
  }
  return hear_leader();
}

void Cluster::require_same(std::string text, const std::string& what) {
  confer(std::move(text), [&](std::vector<std::string>& all) {
    for (std::size_t other = 1; other < all.size(); ++other) {
      if (all[other] != all[0])
        reject("rank {} has {} than rank 0; give all the same command and files", other, what);
    }
    return "";
  });
}

void run_as_threads(int size, const std::function<void(Cluster&)>& part) {
  std::deque<ThreadRank> ranks;
  for (int rank = 0; rank < size; ++rank) ranks.emplace_back(ranks, rank, size);
  std::exception_ptr failure;
  std::once_flag first;
  const auto guarded = [&](Cluster& cluster) {
    try {
      part(cluster);
    } catch (...) {
      std::call_once(first, [&] { failure = std::current_exception(); });
      hold_interrupt(true);
    }
  };
  {
    std::vector<std::jthread> threads;
    for (std::size_t rank = 1; rank < ranks.size(); ++rank)
      threads.emplace_back(guarded, std::ref(ranks[rank]));
    guarded(ranks[0]);
  }
  hold_interrupt(false);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace infermeter
