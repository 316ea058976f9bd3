#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/spelling.hpp"
#include "base/units.hpp"
#include "base/value.hpp"

// These are the parts of a result that `infermeter tune` adds.
namespace infermeter {

enum class Aim : std::uint8_t { latency, throughput, energy };
constexpr auto spellings(Aim /*tag*/) { return std::array{"latency", "throughput", "energy"}; }

/// A fate says what became of a candidate. One that is `best` leads, but has not been confirmed.
/// One that is `unfinished` was stopped for lack of time, which says nothing against it.
enum class Fate : std::uint8_t {
  untried,
  winner,
  best,
  slower,
  wrong,
  over_limit,
  failed,
  unfinished
};
constexpr auto spellings(Fate /*tag*/) {
  return std::array{"untried", "winner",     "best",   "slower",
                    "wrong",   "over-limit", "failed", "unfinished"};
}

/// A candidate with one of these reasons might have won.
inline constexpr const char* budget_ran_out = "the budget ran out";
inline constexpr const char* needs_a_larger_budget = "it needs a larger --budget";
inline constexpr const char* search_was_stopped = "the search was stopped";

/// Its figures come from the search, and so are rough.
struct TuneCandidate {
  std::string name;
  Settings settings;
  std::optional<std::int64_t> batch;  ///< It is absent unless the search chose it.
  OpenEnum<Fate> fate;
  std::string reason;
  std::optional<double> speedup;
  std::optional<Seconds> latency;
  std::optional<double> throughput;
  std::optional<double> error;  ///< This is the largest relative L2 error of its outputs.
  Seconds time{};               ///< It took so much of the budget.
};

struct Tuning {
  OpenEnum<Aim> metric;
  std::optional<Seconds> slo;  ///< This bounds the p95 of the latency.
  Seconds budget{};
  Seconds time{};
  /// This contender of the case was faster than the baseline, and right, when measured again.
  std::optional<std::string> winner;
  std::optional<bool> unseen_rows;               ///< That was on rows that the search never saw.
  std::optional<std::vector<std::string>> kept;  ///< `--keep` wrote these files.
  std::vector<TuneCandidate> candidates;
};

}  // namespace infermeter
