#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "judge/agreement/changed_inputs.hpp"
#include "judge/output_judge.hpp"
#include "measure/check/output_store.hpp"
#include "measure/check/trial.hpp"

namespace infermeter {

struct CaseRecord;

/// A question is one call that every contender makes, on the same inputs.
struct Question {
  enum class Kind : std::uint8_t { first, rows, unseen, timed, first_again };

  Kind kind = Kind::first;
  std::int64_t number = 0;  ///< It tells questions of one kind apart.
  Sample sample;
  bool after_timing = false;
  bool on_first_inputs = false;
  /// The inputs are a changed file or example, on which only an old answer counts as a wrong one.
  /// Any other that is far off leaves the outputs unchecked.
  bool derived = false;
  std::vector<Tensor> masks;  ///< The rules get these as the call's inputs.
};

/// This is how a contender's answers to the first inputs compare among themselves.
struct SelfCheck {
  std::vector<std::vector<Tensor>> others;  ///< These were seeded, yet are not the first's bits.
  bool needs_seed = false;                  ///< Timed calls, which are not seeded, prove nothing.
  bool is_random = false;                   ///< It differs from itself even with a seed.
  std::vector<Tensor> unseeded;  ///< With `needs_seed`, this is its answer without a seed.
};

/// Pairs each contender's answers with the baseline's, in whatever order they come, and has them
/// judged.
class AnswerBook {
 public:
  /// So many questions beyond the least are affordable. The first workers of a case decide it.
  std::optional<std::int64_t> spare_questions;

  /// `keep` says that later answers will be compared with this one.
  void add_first(std::size_t contender, std::vector<Tensor> outputs, bool keep,
                 std::optional<SelfCheck> self, const Question& question);
  void add(std::size_t contender, const Question& question, Trial trial);
  /// Judges the pairs that are complete. An `Error` from here should end the run.
  void settle(const CaseRecord& record, const std::function<RuleContext()>& context);
  /// Lets go of all outputs.
  void close();

  /// Returns what is known of the two, if their outputs were compared or should have been.
  [[nodiscard]] std::optional<OutputCheck> result(std::size_t baseline,
                                                  std::size_t contender) const;

 private:
  struct Answer {
    OutputStore::Receipt receipt;
    std::optional<std::string> refusal;
    /// For each output, this is the share of its values that the first answer had too.
    std::vector<std::pair<std::string, double>> unchanged;
  };
  struct Page {
    Question question;
    std::map<std::size_t, Answer> answers;
    std::set<std::size_t> judged;
  };
  struct Pair {
    ChangedInputCheck on_changed_inputs;
    OutputJudge judge;
    double tolerance = 0;
    std::optional<std::string> refusal;
  };
  using PageKey = std::pair<Question::Kind, std::int64_t>;

  void settle_page(Page& page, const CaseRecord& record, std::span<const std::size_t> alive,
                   const std::function<RuleContext()>& context);
  void open_pair(Page& page, const CaseRecord& record, std::size_t baseline, std::size_t contender,
                 RuleContext context);
  void judge(Page& page, std::size_t baseline, std::size_t contender);

  OutputStore store_;
  std::map<PageKey, Page> pages_;
  std::set<PageKey> changed_pages_;
  std::map<std::size_t, std::vector<Tensor>> firsts_;
  std::map<std::size_t, SelfCheck> self_checks_;
  /// The key is the baseline and the contender.
  std::map<std::pair<std::size_t, std::size_t>, Pair> pairs_;
};

/// Returns the relative error that the precision of a contender's weights, inputs and outputs
/// explains.
[[nodiscard]] double tolerance_of(const ContenderResult& row, std::span<const Tensor> outputs);

[[nodiscard]] bool same_bits(std::span<const Tensor> a, std::span<const Tensor> b);

}  // namespace infermeter
