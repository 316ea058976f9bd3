#pragma once

#include <set>
#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace infermeter::tune {

/// This says what is installed and applies here.
struct Circumstances {
  std::vector<std::string> backends;  ///< The baseline's own comes first.
  bool on_gpu = false;
  bool has_bf16 = false;  ///< The CPU has instructions for it.
  std::int64_t threads = 1;
  bool has_images = false;  ///< Some input has four axes.
  bool has_real_inputs = false;
};

/// Candidates are tried in this order.
enum class Cost : std::uint8_t { loading, exporting, narrowing, compiling, autotuning };

/// A set-up is a candidate before it is tried.
struct Setup {
  Settings settings;
  /// It differs in these ways from the plainest set-up of its backend.
  std::set<std::string> changes;
  std::string backend;
  Cost cost = Cost::loading;

  /// Set-ups for which this is the same compute the same, but for rounding.
  [[nodiscard]] std::string arithmetic() const;
};

/// Crosses the axes that apply, less those that the baseline's keys fix, for each backend. A set-up
/// may be the baseline's own.
[[nodiscard]] std::vector<Setup> list_setups(const TunePlan& plan, const Circumstances& here);

/// Names a candidate by the keys in which it differs from the baseline.
[[nodiscard]] std::string name_candidate(const Settings& settings, const Settings& baseline);

}  // namespace infermeter::tune
