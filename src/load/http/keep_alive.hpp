#pragma once

#include <array>
#include <cstdint>

namespace infermeter::load {

/// Servers treat a connection differently after each of these. llama.cpp, for one, keeps it after
/// a whole reply and closes it after a stream, without saying so.
enum class ReplyForm : std::uint8_t { whole, stream, refusal, fault };

/// What has been seen of whether a server keeps a connection open when it says that it will.
class KeepAlive {
 public:
  /// It answered another request on the connection.
  void note_kept(ReplyForm form) { of(form).kept = true; }
  /// It closed the connection at once, with no request under way.
  void note_closed(ReplyForm form) { of(form).closes += enough; }
  /// Its close crossed the next request. Once, that could also be a request that it dropped.
  void note_crossed(ReplyForm form) { of(form).closes += 1; }

  [[nodiscard]] bool has_kept(ReplyForm form) const { return of(form).kept; }
  [[nodiscard]] bool always_closes(ReplyForm form) const {
    return !of(form).kept && of(form).closes >= enough;
  }

 private:
  static constexpr std::int64_t enough = 2;
  struct Seen {
    bool kept = false;
    std::int64_t closes = 0;
  };

  Seen& of(ReplyForm form) { return seen_.at(static_cast<std::size_t>(form)); }
  [[nodiscard]] const Seen& of(ReplyForm form) const {
    return seen_.at(static_cast<std::size_t>(form));
  }

  std::array<Seen, 4> seen_;
};

}  // namespace infermeter::load
