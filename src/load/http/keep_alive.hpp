#pragma once

#include <cstdint>

namespace infermeter::load {

/// Servers treat a connection differently after each of these. llama.cpp, for one, keeps it after
/// a whole reply and closes it after a stream, without saying so.
enum class ReplyForm : std::uint8_t { whole, stream, refusal, fault };

/// What has been seen of whether a server keeps a connection open after one form of reply, when it
/// says that it will.
class KeepAlive {
 public:
  /// It answered another request on the connection.
  void note_kept() { kept_ = true; }
  /// It closed the connection at once, with no request under way.
  void note_closed() { closes_ += enough; }
  /// Its close crossed the next request. Once, that could also be a request that it dropped.
  void note_crossed() { closes_ += 1; }

  [[nodiscard]] bool has_kept() const { return kept_; }
  [[nodiscard]] bool always_closes() const { return !kept_ && closes_ >= enough; }

 private:
  static constexpr std::int64_t enough = 2;

  bool kept_ = false;
  std::int64_t closes_ = 0;
};

}  // namespace infermeter::load
