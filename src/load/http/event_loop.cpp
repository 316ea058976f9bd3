#include "load/http/event_loop.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "sys/interrupt.hpp"

namespace infermeter::load {
namespace {

constexpr std::size_t scratch_bytes = 128U << 10U;
constexpr std::chrono::milliseconds tick_period{25};

}  // namespace

EventLoop::EventLoop(const ClientOptions& options)
    : scratch_(scratch_bytes),
      host_{io_, options, scratch_, [this](Connection& connection) { on_done(connection); }} {
  tick();
}

// One timer for all deadlines costs a request nothing.
void EventLoop::tick() {
  ticker_.expires_after(tick_period);
  ticker_.async_wait([this](const NetError& error) {
    if (error) return;
    tick();
    const Clock::time_point now = host_.clock.now();
    for (std::size_t i = 0; pool_ != nullptr && i < in_use_; ++i)
      pool_->connections[i].check_deadline(now);
    if (running_ && state_->block.cutoff && now - state_->start >= *state_->block.cutoff)
      cut_off(now);
    if (!thinkers_.empty() && (state_->stopped || !running_)) dismiss_thinkers();
  });
}

void EventLoop::cut_off(Clock::time_point now) {
  running_ = false;
  const bool arrivals_wait = std::exchange(arriving_, false) && starved_;
  for (std::size_t i = 0; i < in_use_; ++i) pool_->connections[i].cut_off(now);
  if (!arrivals_wait) return;

  // Arrivals that still wait for a connection are as unfinished as those that have one. At an
  // absurd rate they are too many to list.
  const Block& block = state_->block;
  const Seconds end = now - state_->start;
  const auto reader = block.make_reader();
  for (std::int64_t i = 0;
       i < limits::unsent_arrivals && next_arrival_ < block.time_limit.value_or(end); ++i) {
    RequestOutcome outcome{take_position(), next_arrival_, end};
    if (outcome.position >= block.count || state_->stopped) return;
    outcome.reply.latency = end - outcome.start;
    reader->abandon(outcome.reply);
    outcome.reply.unfinished = true;
    deliver(outcome);
    skip_arrivals(block.ranks);
  }
}

std::int64_t EventLoop::share_of(std::int64_t total) const {
  const std::int64_t threads = state_->block.threads;
  return (total / threads) + (thread_ < total % threads ? 1 : 0);
}

Connection* EventLoop::free_connection() {
  if (!free_.empty()) {
    Connection* connection = free_.back();
    free_.pop_back();
    return connection;
  }
  if (static_cast<std::int64_t>(in_use_) >= share_of(state_->block.connections)) return nullptr;
  if (in_use_ == pool_->connections.size()) pool_->connections.emplace_back(host_, pool_->peer);
  Connection& connection = pool_->connections[in_use_++];
  connection.reader = state_->block.make_reader();
  return &connection;
}

void EventLoop::prepare(BlockState& state, const Peer& peer, std::int64_t thread) {
  state_ = &state;
  thread_ = thread;
  pool_ = &pools_.try_emplace(peer.route.url.origin(), Pool{peer, {}}).first->second;
  pool_->peer.keep_alive = pool_->peer.habits[state.block.route];
  in_use_ = 0;
  free_.clear();
  unreachable_ = running_ = false;
  host_.clock.restart();
  io_.poll();  // learns which connections were closed in the meantime

  std::vector<Connection*> early;
  while (std::ssize(early) < share_of(state.block.opened_early)) early.push_back(free_connection());
  while (std::ranges::any_of(early, &Connection::may_be_closing))
    io_.run_one_for(std::chrono::milliseconds(1));
  preparing_ = true;
  for (Connection* connection : early) {
    if (connection->is_open()) continue;
    // Few are opened at a time, since a flood overflows a server's backlog and must be sent again.
    constexpr std::int64_t at_once = 32;
    if (busy_ >= at_once) wait_until_drained();
    if (unreachable_) break;
    ++busy_;
    connection->open();
  }
  wait_until_drained();
  preparing_ = false;
  free_.assign(early.rbegin(), early.rend());
}

void EventLoop::run() {
  const Block& block = state_->block;
  host_.clock.restart();
  running_ = true;
  if (block.rate) {
    random_ = Random(block.seed, static_cast<std::uint64_t>(thread_));
    next_arrival_ = Seconds{static_cast<double>(thread_) / *block.rate};
    next_traced_ = thread_;
    skip_arrivals(block.rank);
    arriving_ = true;
    starved_ = false;
    release_arrivals();
  } else {
    // Early replies are read between sends, or the first would wait for a thousand more to go out.
    for (std::int64_t sent = 1; Connection* connection = free_connection(); ++sent) {
      if (!launch(*connection, host_.clock.now())) break;
      if (sent % 16 == 0) io_.poll();
    }
  }
  wait_until_drained();
}

void EventLoop::wait_until_drained() {
  while (busy_ > 0 || arriving_) {
    if (interrupt_pending()) {
      close_connections();
      throw Interrupted();
    }
    io_.run_one();
    arriving_ = arriving_ && !state_->stopped && state_->next_position < state_->block.count;
  }
}

bool EventLoop::launch(Connection& connection, Clock::time_point due) {
  const Block& block = state_->block;
  const Seconds start = due - state_->start;
  if (!running_ || state_->stopped || (block.time_limit && start >= *block.time_limit))
    return false;
  const std::int64_t position = take_position();
  if (position >= block.count) return false;
  connection.outcome.position = position;
  send_turn(connection, 0, due);
  return true;
}

void EventLoop::send_turn(Connection& connection, std::int64_t turn, Clock::time_point due) {
  const Block& block = state_->block;
  RequestOutcome& outcome = connection.outcome;
  block.write_request(outcome.position, turn, connection.request);
  outcome.turn = turn;
  outcome.start = due - state_->start;
  outcome.lag = block.rate && !starved_ ? Seconds(host_.clock.now() - due) : Seconds{};
  ++busy_;
  connection.send(due);
}

std::int64_t EventLoop::take_position() {
  if (!state_->block.arrival_at) return state_->next_position++;
  return std::exchange(next_traced_, next_traced_ + state_->block.threads);
}

void EventLoop::wake_thinkers() {
  while (!thinkers_.empty() && thinkers_.front().first <= host_.clock.now()) {
    Connection& connection = *thinkers_.front().second;
    thinkers_.pop_front();
    --busy_;
    if (running_ && !state_->stopped)
      send_turn(connection, connection.outcome.turn + 1, host_.clock.now());
  }
  if (thinkers_.empty()) return;
  think_timer_.expires_at(host_.clock.real(thinkers_.front().first));
  think_timer_.async_wait([this](const NetError& error) {
    if (!error) wake_thinkers();
  });
}

void EventLoop::dismiss_thinkers() {
  busy_ -= std::ssize(thinkers_);
  thinkers_.clear();
}

void EventLoop::skip_arrivals(std::int64_t count) {
  const Block& block = state_->block;
  if (block.arrival_at) {
    // After its last position, a thread finds at once that there is no other.
    next_arrival_ = next_traced_ < block.count ? block.arrival_at(next_traced_) : Seconds{};
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    const double gap = block.arrivals == Arrivals::even ? 1 : -std::log(1 - random_.uniform());
    next_arrival_ += Seconds{gap * static_cast<double>(block.threads) / block.rate.value_or(1)};
  }
}

void EventLoop::release_arrivals() {
  const Block& block = state_->block;
  while (arriving_) {
    const auto due = state_->start + std::chrono::duration_cast<Clock::duration>(next_arrival_);
    if (block.time_limit && next_arrival_ >= *block.time_limit) break;
    if (due > host_.clock.now()) {
      starved_ = false;
      arrival_timer_.expires_at(host_.clock.real(due));
      arrival_timer_.async_wait([this](const NetError& error) {
        if (!error && arriving_) release_arrivals();
      });
      return;
    }
    Connection* connection = free_connection();
    if (connection == nullptr) {
      starved_ = true;
      return;
    }
    if (!launch(*connection, due)) break;
    skip_arrivals(block.ranks);
  }
  arriving_ = false;
}

void EventLoop::on_done(Connection& connection) {
  --busy_;
  if (preparing_) {
    // The requests themselves will meet the same failure, and count it.
    if (!connection.outcome.reply.ok()) unreachable_ = true;
    return;
  }
  const Block& block = state_->block;
  RequestOutcome& outcome = connection.outcome;
  outcome.end = connection.finished_at() - state_->start;
  outcome.continues = block.turns_at && outcome.turn + 1 < block.turns_at(outcome.position) &&
                      running_ &&
                      (!block.time_limit || outcome.end + block.think_time < *block.time_limit);
  deliver(outcome);
  if (outcome.continues) {
    ++busy_;
    thinkers_.emplace_back(
        connection.finished_at() + std::chrono::duration_cast<Clock::duration>(block.think_time),
        &connection);
    if (thinkers_.size() == 1) wake_thinkers();
    return;
  }
  if (!block.rate) {
    launch(connection, host_.clock.now());
    return;
  }
  free_.push_back(&connection);
  if (starved_) release_arrivals();
}

void EventLoop::deliver(RequestOutcome& outcome) {
  const std::scoped_lock lock(state_->sink_mutex);
  if (!state_->sink(outcome)) state_->stopped = true;
}

void EventLoop::close_connections() {
  for (auto& [origin, pool] : pools_) {
    for (auto& [route, seen] : pool.peer.habits) seen = {};
    for (Connection& connection : pool.connections) connection.abandon();
  }
  thinkers_.clear();
  busy_ = 0;
  arriving_ = false;
}

}  // namespace infermeter::load
