#pragma once

#include "cluster/pack.hpp"
#include "load/schedule/request_list.hpp"

namespace infermeter::load {

/// The first byte of a letter.
enum class MessageKind : char {
  // From the leader.
  order,
  go,
  stop,
  close_connections,
  dismiss,
  // From a follower.
  ready,
  outcomes,
  done,
};

/// One rank's share of a block. Of every `stripe` positions it has `width`, from `offset` on.
struct BlockShare {
  RequestList list;
  std::int64_t stripe = 1;
  std::int64_t offset = 0;
  std::int64_t width = 1;
  // As in `Block`.
  std::int64_t count = 0;
  std::optional<Seconds> time_limit;
  std::optional<Seconds> cutoff;
  std::int64_t connections = 1;
  std::int64_t opened_early = 0;
  std::optional<double> rate;
  Arrivals arrivals = Arrivals::poisson;
  std::uint64_t seed = 0;
  std::int64_t threads = 1;
  std::int64_t ranks = 1;

  [[nodiscard]] std::int64_t position_of(std::int64_t own) const {
    return (own / width * stripe) + offset + (own % width);
  }
};

struct BlockReport {
  CpuUse cpu_use;
  std::string error;
};

INFERMETER_FIELDS(RequestList, case_index, contender, salt, warm_up, gaps, fresh)
INFERMETER_FIELDS(BlockShare, list, stripe, offset, width, count, time_limit, cutoff, connections,
                  opened_early, rate, arrivals, seed, threads, ranks)
INFERMETER_FIELDS(BlockReport, cpu_use, error)
INFERMETER_FIELDS(Image, extension, bytes)
INFERMETER_FIELDS(Reply, cause, message, latency, unfinished, suspended, ttft, tpot, gaps,
                  input_tokens, cached_tokens, output_tokens, server_time, server_memory,
                  image_digest, other_size, images)
INFERMETER_FIELDS(RequestOutcome, position, start, end, lag, resent, reply)

template <class... Content>
[[nodiscard]] std::string make_message(MessageKind kind, const Content&... content) {
  std::string bytes(1, static_cast<char>(kind));
  (pack(content, bytes), ...);
  return bytes;
}

[[nodiscard]] inline MessageKind kind_of(const std::string& bytes) {
  return static_cast<MessageKind>(bytes.at(0));
}

template <class Content>
[[nodiscard]] Content content_of(std::string_view bytes) {
  Content content;
  bytes.remove_prefix(1);
  unpack(bytes, content);
  return content;
}

}  // namespace infermeter::load
