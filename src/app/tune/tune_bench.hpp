#pragma once

#include <vector>

#include "base/uncopyable.hpp"
#include "model/result.hpp"

namespace infermeter::tune {

/// Each stage measures in its own way.
enum class Stage : std::uint8_t {
  screening,  ///< It takes a few rounds, on a few of the search's rows.
  checking,   ///< It takes the fewest rounds, on all of the search's rows.
  playoff,    ///< It takes some seconds of rounds, on a few of the search's rows.
  confirming  ///< It measures as `run` does, on the rows that the search never saw.
};

struct Bout {
  Stage stage = Stage::screening;
  std::vector<Settings> contenders;  ///< The first is the one that the others are compared with.
  std::size_t case_index = 0;
  Seconds time{};  ///< It may take this long. Only the confirming is finished whatever it takes.
};

/// This is thrown when a bout has had its time.
class OutOfTime : public std::exception {};

/// The search reaches the world only through this, so tests can fake the candidates and the clock.
class TuneBench : public Interface {
 public:
  /// Returns how much of the budget has been spent.
  virtual Seconds spent() = 0;
  virtual CaseResult measure(const Bout& bout) = 0;
  /// Returns how many calls the check of a contender's rows takes at that stage.
  virtual std::int64_t batches(Stage stage) = 0;
  /// Lists groups of layers that could stay wide, from the one that narrowing harms most.
  virtual std::vector<std::vector<std::string>> rank_layers(const Settings& settings,
                                                            Seconds time) = 0;
  /// Marks a moment at which the search so far could be saved.
  virtual void save_so_far() {}
};

}  // namespace infermeter::tune
