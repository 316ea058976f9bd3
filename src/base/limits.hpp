#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Every bound on what users may bring. docs/limits.md lists them.
namespace infermeter::limits {

// Plans.
inline constexpr std::size_t contenders = 256;
inline constexpr std::size_t cases = 10'000;
/// That `--shape` and `--input` name.
inline constexpr std::size_t inputs = 1000;
inline constexpr std::size_t tensor_rank = 32;
inline constexpr std::chrono::hours duration{24 * 366};
/// The clock's tick. A shorter one would round to zero, which others divide by.
inline constexpr std::chrono::nanoseconds least_duration{1};
/// Of any size that is typed, such as `--max-reply-size`.
inline constexpr double typed_bytes = 1e15;

// Files.
inline constexpr int json_depth = 64;
/// In one object, whose members are kept in order and so are found by a linear search.
inline constexpr std::size_t json_members = 10'000;
inline constexpr int graph_depth = 64;
inline constexpr std::size_t npy_header_bytes = 64U << 10U;
inline constexpr std::size_t prompt_file_bytes = 1U << 30U;
inline constexpr std::size_t prompts = 10'000'000;
/// As many as a spreadsheet has.
inline constexpr std::size_t csv_columns = 16'384;
inline constexpr std::size_t suite_file_bytes = 16U << 20U;
inline constexpr std::size_t body_file_bytes = 1U << 30U;
inline constexpr std::size_t result_file_bytes = 1U << 30U;
/// On one side of `compare`.
inline constexpr std::size_t compared_files = 1000;
/// Raw samples kept for one metric; a histogram takes over beyond them.
inline constexpr std::size_t raw_samples = 10'000;

// Load.
inline constexpr std::size_t connections = 100'000;
inline constexpr std::int64_t client_threads = 1024;
inline constexpr std::int64_t requests = 1'000'000'000'000;
/// Requests a second.
inline constexpr double lowest_rate = 1e-6;
inline constexpr double highest_rate = 1e8;
/// The default for one reply's body; `--max-reply-size` changes it.
inline constexpr std::size_t reply_bytes = 256U << 20U;
inline constexpr std::size_t reply_header_bytes = 64U << 10U;
inline constexpr std::size_t reply_choices = 1024;
/// The arrivals that one thread counts as unfinished without ever having sent them.
inline constexpr std::int64_t unsent_arrivals = 1'000'000;
/// A reply's own count of its tokens, beyond which it is not believed.
inline constexpr std::int64_t reply_tokens = 1'000'000'000;

}  // namespace infermeter::limits
