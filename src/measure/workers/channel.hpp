#pragma once

#include <functional>
#include <optional>
#include <span>

#include "base/error.hpp"
#include "measure/worker.hpp"
#include "sys/descriptor.hpp"

namespace infermeter {

/// A worker finds its channel on this descriptor.
inline constexpr int worker_channel = 3;

/// Each method of `Worker` has one step.
enum class Step : std::uint8_t { start, load, bind, first_call, turn, trial, status, layers, task };

/// A message is a request or its reply. Only what the step needs is filled in.
struct WorkerMessage {
  Step step = Step::start;
  std::optional<BackendSpec> spec;
  std::optional<Workload> workload;
  std::optional<TurnRequest> request;
  std::optional<Task> task;
  std::optional<TrialRequest> trial_request;
  std::optional<LayerRequest> layer_request;

  std::optional<std::string> error;
  Cause cause = Cause::runtime;
  std::optional<ModelInfo> model;
  std::optional<Turn> turn;
  std::optional<Trial> trial;
  std::optional<WorkerStatus> status;
  std::optional<LayerReport> layer_report;
  std::string answer;
};

class ChannelClosed : public std::exception {};

/// Carries messages over a socket as JSON, which tensors and samples follow as raw bytes.
class Channel {
 public:
  /// This is called several times a second while the other side is silent, and may throw.
  using OnWait = std::function<void()>;

  explicit Channel(Descriptor socket = Descriptor()) : socket_(std::move(socket)) {}

  void send(const WorkerMessage& message, const OnWait& on_wait = {});
  [[nodiscard]] WorkerMessage receive(const OnWait& on_wait = {});
  void close() { socket_.close(); }

 private:
  void write(std::span<const std::byte> data, const OnWait& on_wait);
  void read(std::span<std::byte> data, const OnWait& on_wait);
  void wait(short event, const OnWait& on_wait) const;

  Descriptor socket_;
};

}  // namespace infermeter
