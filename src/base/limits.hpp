#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// These are all the bounds on what users may bring. docs/limits.md lists them.
namespace infermeter::limits {

inline constexpr std::size_t contenders = 256;
/// This bounds each name of `--names`.
inline constexpr std::size_t name_characters = 100;
inline constexpr std::size_t cases = 10'000;
/// This bounds the inputs that `--shape` and `--input` name.
inline constexpr std::size_t inputs = 1000;
/// A C++ or CUDA kernel has at most so many inputs, and so many outputs.
inline constexpr std::size_t kernel_tensors = 16;
/// So much of what a compiler prints is shown.
inline constexpr std::size_t compiler_message_bytes = 16U << 10U;
inline constexpr std::size_t tensor_rank = 32;
inline constexpr std::chrono::hours duration{24 * 366};
/// This is the clock's tick. A shorter duration would round to zero, which others divide by.
inline constexpr std::chrono::nanoseconds least_duration{1};
/// This bounds any size that is typed, such as `--max-reply-size`.
inline constexpr double typed_bytes = 1e15;

inline constexpr int json_depth = 64;
/// This bounds one object, whose members are kept in order and so are found by a linear search.
inline constexpr std::size_t json_members = 10'000;
inline constexpr int graph_depth = 64;
inline constexpr std::size_t npy_header_bytes = 64U << 10U;
inline constexpr std::size_t prompt_file_bytes = 1U << 30U;
inline constexpr std::size_t prompts = 10'000'000;
/// This bounds one conversation, or one request of a trace.
inline constexpr std::size_t json_record_bytes = 64U << 20U;
/// This bounds a length that is asked for, of a prompt, a prefix or a reply.
inline constexpr std::int64_t request_tokens = 10'000'000;
inline constexpr std::int64_t prefix_groups = 1'000'000;
/// A conversation's later turns are not sent.
inline constexpr std::int64_t turns = 1000;
/// This bounds the texts in one request for embeddings.
inline constexpr std::int64_t batch_texts = 100'000;
/// This bounds all the images that go with prompts.
inline constexpr std::size_t prompt_image_bytes = 1U << 30U;
/// A contender's different requests of tensors take no more than this, unless one alone does.
inline constexpr std::size_t tensor_request_bytes = 256U << 20U;
/// This bounds the tensors of one request.
inline constexpr double request_tensor_bytes = 1U << 30U;
inline constexpr std::size_t tune_candidates = 1024;
/// This bounds the examples of `--data`.
inline constexpr std::size_t data_rows = 1'000'000;
inline constexpr int image_folder_depth = 16;
/// int8 is calibrated on no more rows than these two allow.
inline constexpr std::int64_t calibration_rows = 512;
inline constexpr double calibration_bytes = 128U << 20U;
/// A spreadsheet has this many.
inline constexpr std::size_t csv_columns = 16'384;
inline constexpr std::size_t suite_file_bytes = 16U << 20U;
inline constexpr std::size_t body_file_bytes = 1U << 30U;
inline constexpr std::size_t result_file_bytes = 1U << 30U;
/// Each side of `compare` may have this many.
inline constexpr std::size_t compared_files = 1000;
/// A metric keeps this many raw samples, and a histogram takes over beyond them.
inline constexpr std::size_t raw_samples = 10'000;
/// A result lists this many of the rows that do not agree.
inline constexpr std::size_t worst_rows = 10;
/// `--agree boxes` matches this many of a row's best detections.
inline constexpr std::size_t detections = 1000;

inline constexpr std::size_t connections = 100'000;
inline constexpr std::int64_t client_threads = 1024;
inline constexpr std::int64_t requests = 1'000'000'000'000;
/// Rates are in requests a second.
inline constexpr double lowest_rate = 1e-6;
inline constexpr double highest_rate = 1e8;
/// A trace is replayed at most so many times faster, or slower.
inline constexpr double replay_speed = 1e6;
inline constexpr std::size_t command_bytes = 64U << 10U;
inline constexpr std::int64_t server_starts = 100;
inline constexpr double highest_attainment = 0.999;
/// The check of answers sends at most so many requests, and keeps so much of each side's replies.
inline constexpr std::int64_t answer_requests = 100'000;
inline constexpr std::size_t answer_bytes = 512U << 20U;
inline constexpr std::int64_t picture_pixels = 64'000'000;
/// A result holds so much of each text among the worst pairs.
inline constexpr std::size_t shown_reply_bytes = 2000;
/// This is the default for one reply's body; `--max-reply-size` changes it.
inline constexpr std::size_t reply_bytes = 256U << 20U;
inline constexpr std::size_t reply_header_bytes = 64U << 10U;
inline constexpr std::size_t reply_choices = 1024;
/// One thread counts at most this many arrivals as unfinished without ever having sent them.
inline constexpr std::int64_t unsent_arrivals = 1'000'000;
/// A reply's own count of its tokens is not believed beyond this.
inline constexpr std::int64_t reply_tokens = 1'000'000'000;

}  // namespace infermeter::limits
