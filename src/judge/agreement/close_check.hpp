#pragma once

#include <map>
#include <set>

#include "judge/agreement.hpp"
#include "judge/agreement/closeness.hpp"
#include "judge/agreement/rules.hpp"

namespace infermeter {

/// These are the outputs of one row, or of one call, that are not close on their own scale.
struct CloseFinding {
  std::optional<RowVerdict> mismatch;  ///< No scale would excuse this.
  std::optional<std::int64_t> row;
  std::vector<std::pair<std::string, Closeness>> far;  ///< Each has the baseline's name for it.
};

/// The outputs without a batch axis belong to every row of a call, and are compared for the first.
struct SharedOutputs {
  std::set<std::string> names;  ///< These are the baseline's.
  std::optional<CloseFinding> first_row;
};

/// This applies the rule `close`, and gathers the figures that are reported under every rule.
class CloseCheck {
 public:
  explicit CloseCheck(double tolerance) : tolerance_(tolerance) {}

  /// Learns how far the baseline is from itself, and returns whether it is random here.
  bool add_floor(std::span<const Tensor> baseline, std::span<const Tensor> again);
  /// `is_row` says that the outputs are only a part of a batch, or of the user's data.
  [[nodiscard]] CloseFinding add(std::span<const Tensor> baseline,
                                 std::span<const Tensor> contender, bool is_row,
                                 std::optional<std::int64_t> row, SharedOutputs& shared);
  /// A row or a small output may be near zero by chance, so its error is also held against the
  /// output's usual scale. That is known better the more has been added.
  [[nodiscard]] RowVerdict verdict(const CloseFinding& finding) const;

  /// Tells whether the baseline is so random that no tolerance would mean anything.
  [[nodiscard]] bool is_too_random() const;
  /// Fills in the figures and the floor, and with `name_gaps` what was not compared.
  void report(OutputCheck& check, bool name_gaps) const;

 private:
  struct OutputHistory {
    double log_scales = 0;
    double scales = 0;
    ChannelHistory channels;
    double floor = 0;
    bool too_random = false;
    bool compared = false;
    std::optional<std::string> gap;  ///< It says why it proved nothing, unless it later does.
  };

  OutputHistory& history_of(const Tensor& output);
  void compare_numbers(const Tensor& a, const Tensor& b, bool is_row, CloseFinding& finding);
  void note_figures(const Closeness& found, std::optional<std::int64_t> row);
  void pass_over(std::string words);

  double tolerance_;
  std::map<std::string, OutputHistory> outputs_;
  std::vector<std::string> order_;  ///< These are the keys of `outputs_`, as they came.
  std::vector<std::string> not_compared_;
  std::optional<std::string> random_;
  bool form_varies_ = false;
  std::optional<Closeness> figures_;
  std::pair<bool, double> worst_rank_{};
  std::int64_t shared_nans_ = 0;
};

}  // namespace infermeter
