#include "measure/workers/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "measure/model_fields.hpp"

namespace infermeter {

INFERMETER_FIELDS(TurnRequest, probe, rewarm, calls, core, crowded, keep_outputs, idle)
INFERMETER_FIELDS(Contention, span, waited, preemptions, caller_time, others_time, process_time)
INFERMETER_FIELDS(Turn, samples, elapsed, untimed, pinned, contention, activities, kernel_launches,
                  transfer_time, outputs)
INFERMETER_FIELDS(TrialRequest, inputs, inputs_stay, may_refuse, new_buffers, poison, seed, call,
                  draw, calls_before, restore)
INFERMETER_FIELDS(Trial, outputs, refusal, latency, seen_latency, steady_latency, changed_inputs)
INFERMETER_FIELDS(WorkerStatus, backend, memory)
INFERMETER_FIELDS(WorkerMessage, step, task, answer, spec, workload, request, error, cause, model,
                  turn, trial_request, trial, status, layer_request, layer_report)

namespace {

/// This starts every message, so that a model's writes to the wrong descriptor are noticed.
constexpr std::uint64_t marker = 0x7265746D7265666EULL;

struct Parts final : Attachments {
  std::vector<std::span<const std::byte>> outgoing;
  std::vector<Bytes> incoming;

  Json attach(std::span<const std::byte> data) override {
    outgoing.push_back(data);
    return outgoing.size() - 1;
  }
  Bytes detach(const Json& reference) override {
    return std::move(incoming.at(reference.get<std::size_t>()));
  }
};

}  // namespace

void Channel::send(const WorkerMessage& message, const OnWait& on_wait) {
  Parts parts;
  const std::string text = to_text(to_document(message, &parts));
  parts.outgoing.push_back(std::as_bytes(std::span(text)));
  std::vector<std::uint64_t> header{marker, parts.outgoing.size()};
  for (const auto part : parts.outgoing) header.push_back(part.size());
  write(std::as_bytes(std::span(header)), on_wait);
  for (const auto part : parts.outgoing) write(part, on_wait);
}

WorkerMessage Channel::receive(const OnWait& on_wait) {
  std::array<std::uint64_t, 2> header{};
  read(std::as_writable_bytes(std::span(header)), on_wait);
  if (header[0] != marker) fail(Cause::crash, "something wrote to the worker's channel");
  std::vector<std::uint64_t> sizes(header[1]);
  read(std::as_writable_bytes(std::span(sizes)), on_wait);
  Parts parts;
  for (const std::uint64_t size : sizes) read(parts.incoming.emplace_back(size), on_wait);
  const Bytes& text = parts.incoming.back();
  WorkerMessage message;
  from_document(
      parse_trusted_json(std::string_view(reinterpret_cast<const char*>(text.data()), text.size())),
      message, &parts);
  return message;
}

void Channel::write(std::span<const std::byte> data, const OnWait& on_wait) {
  while (!data.empty()) {
    const ssize_t size =
        ::send(socket_.get(), data.data(), data.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN && errno != EINTR) throw ChannelClosed();
    if (size < 0) wait(POLLOUT, on_wait);
    if (size > 0) data = data.subspan(static_cast<std::size_t>(size));
  }
}

void Channel::read(std::span<std::byte> data, const OnWait& on_wait) {
  while (!data.empty()) {
    const ssize_t size = ::recv(socket_.get(), data.data(), data.size(), MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) throw ChannelClosed();
    if (size < 0) wait(POLLIN, on_wait);
    if (size > 0) data = data.subspan(static_cast<std::size_t>(size));
  }
}

void Channel::wait(short event, const OnWait& on_wait) const {
  constexpr int milliseconds = 200;
  pollfd watched{socket_.get(), event, 0};
  if (::poll(&watched, 1, on_wait ? milliseconds : -1) <= 0 && on_wait) on_wait();
}

}  // namespace infermeter
