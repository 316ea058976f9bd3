#pragma once

#include <cstdint>
#include <vector>

namespace infermeter {

/// Gives each round one core, for all its contenders, and moves on to the next core every few
/// rounds. Cores differ, and a contender that kept one to itself would keep that difference.
class CoreRotation {
 public:
  explicit CoreRotation(const std::vector<int>& cores) {
    for (const int number : cores) cores_.push_back({number});
  }

  /// Returns the core for the next round, or -1 if there is no choice.
  [[nodiscard]] int next() {
    if (cores_.size() < 2) return -1;
    ++rounds_;
    if (rounds_ % rounds_on_a_core == 0 || is_crowded()) {
      for (std::size_t tried = 0; tried < cores_.size(); ++tried) {
        current_ = (current_ + 1) % cores_.size();
        if (cores_[current_].rests_until <= rounds_) break;
      }
    }
    return cores_[current_].number;
  }

  /// Tells whether something else is using every core.
  [[nodiscard]] bool is_crowded() const {
    return !cores_.empty() && cores_[current_].rests_until > rounds_;
  }

  /// Leaves the current core alone for a while, because something else is using it.
  void avoid_current() {
    if (!cores_.empty()) cores_[current_].rests_until = rounds_ + rounds_of_rest;
  }

 private:
  static constexpr std::int64_t rounds_on_a_core = 4;
  static constexpr std::int64_t rounds_of_rest = 25;

  struct Core {
    int number = 0;
    std::int64_t rests_until = 0;
  };
  std::vector<Core> cores_;
  std::size_t current_ = 0;
  std::int64_t rounds_ = 0;
};

}  // namespace infermeter
