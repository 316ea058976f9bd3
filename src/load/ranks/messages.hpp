#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "formats/archive.hpp"
#include "load/schedule/request_list.hpp"

namespace infermeter::load {

// `pack` and `unpack` turn structs with a list of fields into bytes and back, for messages that are
// too many for JSON. Both ends must be the same build.

template <class T>
void pack(const T& value, std::string& bytes) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
  } else if constexpr (archive_detail::Record<T>) {
    visit_fields(value, [&](const char* /*name*/, const auto& field) { pack(field, bytes); });
  } else {
    pack(value.size(), bytes);
    for (const auto& item : value) pack(item, bytes);
  }
}

/// Takes the value from the front of `bytes`.
template <class T>
void unpack(std::string_view& bytes, T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    if (bytes.size() < sizeof(T)) fail(Cause::runtime, "a message from another rank is cut short");
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(T));
    bytes.remove_prefix(sizeof(T));
  } else if constexpr (archive_detail::Record<T>) {
    visit_fields(value, [&](const char* /*name*/, auto& field) { unpack(bytes, field); });
  } else {
    std::size_t size = 0;
    unpack(bytes, size);
    value.resize(std::min(size, bytes.size()));
    for (auto& item : value) unpack(bytes, item);
  }
}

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
