#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace infermeter {

/// Each of a Mooncake trace's `hash_ids` stands for so many tokens of the prompt.
inline constexpr std::int64_t tokens_of_a_hash_id = 512;

struct TracedRequest {
  Seconds time{};  ///< It counts from the first request.
  std::int64_t input_tokens = 0;
  std::int64_t output_tokens = 0;
  std::vector<std::uint64_t> hash_ids;  ///< Equal ids mean equal text.
};

struct TraceFile {
  std::vector<TracedRequest> requests;  ///< They are in order of time.
  std::vector<std::string> notes;
  std::string digest;
};

/// Reads Mooncake's JSON Lines, or a table of times, input tokens and output tokens.
[[nodiscard]] TraceFile parse_trace(std::string_view bytes, const std::string& path,
                                    const std::string& encoding);
/// The file may be a pipe.
[[nodiscard]] TraceFile read_trace(const std::string& path, const std::string& encoding);

}  // namespace infermeter
