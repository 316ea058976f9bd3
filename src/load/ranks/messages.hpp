#pragma once

#include "cluster/pack.hpp"
#include "load/schedule/request_list.hpp"

namespace infermeter::load {

/// A message's first byte says which of these it is.
enum class MessageKind : char {
  // The leader sends these.
  share,
  go,
  stop,
  close_connections,
  dismiss,
  // A follower sends these.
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
  Traffic traffic;

  [[nodiscard]] std::int64_t position_of(std::int64_t own) const {
    return (own / width * stripe) + offset + (own % width);
  }
};

struct BlockReport {
  CpuUse cpu_use;
  std::string error;
};

INFERMETER_FIELDS(RequestList, case_index, contender, salt, warm_up, gaps, fresh)
INFERMETER_FIELDS(BlockShare, list, stripe, offset, width, traffic)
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
