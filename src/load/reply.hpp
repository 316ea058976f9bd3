#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/uncopyable.hpp"
#include "base/units.hpp"
#include "model/tensor.hpp"

namespace infermeter::load {

/// These are the causes of failure. That of a refusal by the server is "http-" and its status.
namespace cause {
inline constexpr const char* connect = "connect";
inline constexpr const char* tls = "tls";
inline constexpr const char* timeout = "timeout";
inline constexpr const char* reset = "reset";
inline constexpr const char* cut_off = "cut-off";
inline constexpr const char* protocol = "protocol";
inline constexpr const char* too_large = "too-large";
inline constexpr const char* server_error = "server-error";
inline constexpr const char* bad_reply = "bad-reply";
inline constexpr const char* context_length = "context-length";
}  // namespace cause

struct Image {
  std::string extension;
  std::string bytes;
};

/// What became of one request. Times count from when it was due.
struct Reply {
  std::string cause;  ///< It is empty unless the request failed.
  std::string message;
  Seconds latency{};
  /// The case ended first. The latency is then what had passed, and so is the last gap or, if there
  /// is no gap, the time to the first token.
  bool unfinished = false;
  bool suspended = false;  ///< The client stood still meanwhile, so the times mean nothing.

  std::optional<Seconds> ttft;
  std::optional<Seconds> tpot;
  std::vector<Seconds> gaps;  ///< These lie between the chunks that hold tokens.
  std::optional<std::int64_t> input_tokens;
  std::optional<std::int64_t> cached_tokens;
  std::optional<std::int64_t> output_tokens;

  std::optional<Seconds> server_time;
  std::optional<std::int64_t> server_memory;
  std::optional<std::int64_t> image_digest;
  std::string other_size;     ///< It is an image's size, if that is not the one asked for.
  std::vector<Image> images;  ///< They are kept only for `--save-images`.
  std::string body;           ///< Only a reader that is made to keep it does so.

  [[nodiscard]] bool ok() const { return cause.empty() && !unfinished; }
  /// Nothing shows that the server is there at all.
  [[nodiscard]] bool unanswered() const {
    return cause == cause::connect || cause == cause::tls || cause == cause::timeout;
  }
  /// There was no answer, or one that a forwarder or gateway gives for a server that is gone.
  [[nodiscard]] bool suggests_death() const {
    return unanswered() || cause == cause::reset || cause == "http-502" || cause == "http-504";
  }
  /// The first failure is the one that counts.
  void fail(std::string_view why, std::string_view text) {
    if (!ok()) return;
    cause = why;
    message = text;
  }
  /// Keeps the room for the gaps, so that a busy connection does not allocate.
  void clear() {
    std::vector<Seconds> kept = std::move(gaps);
    kept.clear();
    *this = {};
    gaps = std::move(kept);
  }
};

/// Judges the bodies of one connection's replies, where the status says success.
class ReplyReader : public Interface {
 public:
  virtual void begin() {}
  /// `bytes` arrived at `time`.
  virtual void feed(std::string_view bytes, Seconds time, Reply& reply) = 0;
  /// The body is whole, and `reply.latency` is when it ended.
  virtual void finish(Reply& reply) = 0;
  /// The client gives up waiting, and `reply.latency` is when it did.
  virtual void abandon(Reply& /*reply*/) {}
  /// Says whether it looks into the body, and so would notice one that is cut short or compressed.
  [[nodiscard]] virtual bool reads_body() const { return true; }
};

/// Reads a body once all of it is there.
class WholeReply : public ReplyReader {
 public:
  void begin() final { body_.clear(); }
  void feed(std::string_view bytes, Seconds /*time*/, Reply& /*reply*/) final { body_ += bytes; }
  void finish(Reply& reply) final { read(body_, reply); }

 private:
  virtual void read(std::string_view body, Reply& reply) = 0;

  std::string body_;
};

using MakeReader = std::function<std::unique_ptr<ReplyReader>()>;

struct ImageExpectation {
  std::int64_t count = 1;
  std::optional<Shape> size;  ///< The width comes first.
  bool allow_links = false;
  bool keep = false;
};

[[nodiscard]] std::unique_ptr<ReplyReader> read_images(const ImageExpectation& expected);
[[nodiscard]] std::unique_ptr<ReplyReader> read_text(bool streamed);
/// Takes any body, and leaves it in the reply if it is to `keep` it.
[[nodiscard]] std::unique_ptr<ReplyReader> read_raw(bool keep = false);
/// Returns what an error reply says: its JSON message, its page's title, or its text.
[[nodiscard]] std::string server_message(std::string_view body);
/// Returns the cause of a server's refusal: the length of its context, or else `usual`.
[[nodiscard]] std::string cause_of_refusal(std::string_view message, std::string usual);

}  // namespace infermeter::load
