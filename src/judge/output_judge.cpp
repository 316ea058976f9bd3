#include "judge/output_judge.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/units.hpp"
#include "judge/agreement/close_check.hpp"
#include "judge/agreement/repeated_outputs.hpp"
#include "judge/agreement/rows.hpp"
#include "judge/agreement/tally.hpp"

namespace infermeter {
namespace {

constexpr double usual_min_agreement = 0.98;
/// So many verdicts may wait for what later rows show. By then, those would change little.
constexpr std::size_t most_waiting = 1000;

template <class Test>
bool any_float_value(std::span<const Tensor> outputs, Test test) {
  return std::ranges::any_of(outputs, [&](const Tensor& output) {
    if (output.content != Content::numbers || !is_float(output.info.dtype)) return false;
    for (std::size_t i = 0, n = output.scalars(); i < n; ++i) {
      if (test(output.get(i))) return true;
    }
    return false;
  });
}

bool has_lone_score(std::span<const Tensor> outputs) {
  return std::ranges::all_of(outputs, [](const Tensor& output) { return output.scalars() <= 1; });
}

std::int64_t batch_of(std::span<const Tensor> outputs, const Sample& sample) {
  if (sample.batch > 0) return sample.batch;
  const bool has_axis = !outputs.empty() && outputs[0].content == Content::numbers &&
                        outputs[0].info.shape.size() > (sample.rows > 0 ? 0U : 1U);
  return std::max({has_axis ? outputs[0].info.shape[0] : 1, sample.rows, std::int64_t{1}});
}

/// Says where and how one row differs.
std::string describe_finding(const RowFinding& finding) {
  const std::string place = finding.row ? fmt::format("for {}, ", finding.name) : "";
  return place + finding.verdict.reason + (finding.when.empty() ? "" : " (" + finding.when + ")");
}

}  // namespace

class OutputJudge::State {
 public:
  State(const Judging& judging, double tolerance, RuleContext context)
      : rule_name_(judging.agree),
        rule_(find_rule(judging.agree)),
        is_close_(judging.agree == close_rule),
        min_agreement_(judging.min_agreement.value_or(is_close_ ? 1 : usual_min_agreement)),
        tolerance_(tolerance),
        tolerance_is_typed_(judging.tolerance.has_value()),
        context_(std::move(context)),
        close_(tolerance) {
    if (!is_close_ && rule_ == nullptr && !context_.user_rule)
      reject_at({"--agree"}, "--agree {} cannot be used here", rule_name_);
  }

  void add_floor(std::span<const Tensor> baseline, std::span<const Tensor> again,
                 const Sample& sample) {
    if (!close_.add_floor(baseline, again) || is_close_) return;
    for_each_row(baseline, again, sample, false, [&](auto findings, auto first, auto second) {
      const RowVerdict verdict = apply_rule(findings[0], first, second);
      for (RowFinding& finding : findings) {
        finding.verdict = verdict;
        finding.row.reset();
        floor_.add(std::move(finding));
      }
    });
  }

  void add(std::span<const Tensor> baseline, std::span<const Tensor> contender,
           const Sample& sample) {
    if (is_close_ && baseline.empty() && contender.empty()) return;
    ++calls_;
    SharedOutputs shared;
    if (!sample.first_row && !splits_generated()) {
      return add_close({RowFinding{.name = "a generated input", .when = sample.when}}, baseline,
                       contender, false, shared);
    }
    if (!sample.first_row && !is_close_) repeats_.add(baseline, contender, sample.is_unseen);
    note_range(baseline);
    shared.names = outputs_shared_by_rows(baseline, contender, batch_of(baseline, sample));
    // True labels are read from a row's outputs, as the other rules read them.
    const bool shared_once = is_close_ && !shared.names.empty() && context_.true_labels.empty();
    for_each_row(baseline, contender, sample, shared_once,
                 [&](auto findings, auto theirs, auto own) {
                   note_range(theirs);
                   if (is_close_) return add_close(std::move(findings), theirs, own, true, shared);
                   add_by_rule(std::move(findings), theirs, own, shared);
                 });
  }

  [[nodiscard]] OutputCheck result() const {
    OutputCheck check;
    close_.report(check, is_close_);
    if (calls_ == 0) return check;
    RowTallies tallies = tallies_;
    for (const auto& finish : waiting_) tallies.add(finish());
    const bool generated = tallies.given.rows() == 0;
    const RowTally& tally = generated ? tallies.generated : tallies.given;

    Agreement& agreement = check.agreement;
    agreement.rule = rule_name_;
    agreement.calls = calls_;
    if (!generated || splits_generated()) report_rows(tally, generated, agreement);
    if (const auto [finding, preface] = decisive_finding(tallies, tally); finding != nullptr) {
      agreement.reason = preface + describe_finding(*finding);
      if (finding->verdict.element) {
        agreement.worst = finding->verdict.element;
        agreement.worst->row = finding->row;
      }
    }
    if (agreement.worst) renumber(agreement.worst->row);
    if (!is_close_ && check.random_baseline && is_left_to_chance(tally, agreement)) {
      agreement.reason.reset();
      check.not_compared.push_back(
          fmt::format("the baseline is random, and {} of {} rows agree by {}", tally.agreeing(),
                      tally.rows(), rule_name_));
    } else if (!agreement.reason && !tally.proves_anything()) {
      check.not_compared.push_back(fmt::format(
          "no row has anything that --agree {} could compare, on either side", rule_name_));
    } else if (!agreement.reason && repeats_.are_many()) {
      check.not_compared.emplace_back(
          "on new inputs it repeated earlier outputs exactly, and the baseline did not");
      check.advice = "To settle it, give real rows with --data or --input.";
    }
    agreement.agree = !agreement.reason && check.not_compared.empty();
    return check;
  }

 private:
  /// If every row must be close, a generated batch is judged as one.
  [[nodiscard]] bool splits_generated() const { return !is_close_ || min_agreement_ < 1; }

  void note_range(std::span<const Tensor> baseline) {
    const bool reads_labels =
        rule_ != nullptr ? rule_->reads_classes : !context_.true_labels.empty();
    in_unit_range_ = in_unit_range_ && reads_labels && scores_may_be_probabilities(baseline);
  }

  /// Makes a row's place among the checked ones into its place in the user's file.
  void renumber(std::optional<std::int64_t>& row) const {
    if (row && *row < std::ssize(context_.origins))
      row = context_.origins[static_cast<std::size_t>(*row)];
  }

  [[nodiscard]] RowFinding finding_at(const Sample& sample, std::int64_t place) const {
    RowFinding finding{.name = "a generated row", .when = sample.when};
    if (!sample.first_row) return finding;
    finding.row = *sample.first_row + place;
    if (sample.rows > 0 && place >= sample.rows) {
      *finding.row %= *sample.first_row + sample.rows;
      finding.is_padding = true;
      finding.when +=
          fmt::format("{}repeated at place {} of a batch", sample.when.empty() ? "" : ", ", place);
    }
    finding.name =
        context_.row_name ? context_.row_name(*finding.row) : fmt::format("row {}", *finding.row);
    return finding;
  }

  /// `visit` gets outputs, and a finding for each row that they stand for. With `shared_once`, only
  /// the first row has the values of outputs without a batch axis.
  template <class Visit>
  void for_each_row(std::span<const Tensor> baseline, std::span<const Tensor> contender,
                    const Sample& sample, bool shared_once, Visit visit) const {
    const std::int64_t batch = batch_of(baseline, sample);
    if (!has_rows(baseline, batch)) {
      // Outputs that are not divided into rows stand for each of the user's rows.
      const std::int64_t real = sample.rows > 0 ? std::min(sample.rows, batch) : batch;
      std::vector<RowFinding> findings;
      for (std::int64_t i = 0; i < (sample.first_row ? real : 1); ++i)
        findings.push_back(finding_at(sample, i));
      return visit(std::move(findings), baseline, contender);
    }
    for (std::int64_t i = 0; i < batch; ++i) {
      const bool whole = i == 0 || !shared_once;
      const std::vector<Tensor> theirs = row_of(baseline, i, batch, sample.inputs, whole);
      const std::vector<Tensor> own = row_of(contender, i, batch, sample.inputs, whole);
      visit(std::vector{finding_at(sample, i)}, std::span(theirs), std::span(own));
    }
  }

  /// Counts a row now or, if `waits`, when the result is asked for.
  void count(bool waits, std::function<RowFinding()> finish) {
    RowFinding finding = finish();  // Whatever fails does so at once.
    if (waits && waiting_.size() < most_waiting) {
      waiting_.push_back(std::move(finish));
    } else {
      tallies_.add(std::move(finding));
    }
  }

  void add_close(std::vector<RowFinding> findings, std::span<const Tensor> baseline,
                 std::span<const Tensor> contender, bool is_row, SharedOutputs& shared) {
    const CloseFinding found = close_.add(baseline, contender, is_row, findings[0].row, shared);
    const bool may_be_excused =
        !found.mismatch && !found.far.empty() && std::ranges::all_of(found.far, [](auto& far) {
          return std::isfinite(far.second.scale_needed);
        });
    for (RowFinding& finding : findings) {
      finding.right = who_is_right(finding, baseline, contender);
      count(may_be_excused, [this, waiting = std::move(finding), found] {
        RowFinding finished = waiting;
        finished.verdict = close_.verdict(found);
        return finished;
      });
    }
  }

  void add_by_rule(std::vector<RowFinding> findings, std::span<const Tensor> baseline,
                   std::span<const Tensor> contender, SharedOutputs& shared) {
    const CloseFinding found = close_.add(baseline, contender, true, findings[0].row, shared);
    const bool is_near = !found.mismatch && std::ranges::none_of(found.far, [](auto& far) {
      return far.second.reason.has_value();
    });
    // Only later rows can show that a lone score from 0 to 1 is a logit.
    if (rule_ != nullptr && in_unit_range_ && has_lone_score(baseline) &&
        has_lone_score(contender)) {
      for (const RowFinding& finding : findings) {
        count(true, [this, finding, theirs = std::vector(baseline.begin(), baseline.end()),
                     own = std::vector(contender.begin(), contender.end())] {
          return judged_by_rule(finding, theirs, own);
        });
      }
      return;
    }
    const RowVerdict verdict = apply_rule(findings[0], baseline, contender);
    for (RowFinding& finding : findings) {
      finding.verdict = verdict;
      finding.right = who_is_right(finding, baseline, contender);
      if (!finding.row && !verdict.agrees && is_near) ++generated_near_misses_;
      tallies_.add(std::move(finding));
    }
  }

  [[nodiscard]] RowFinding judged_by_rule(RowFinding finding, std::span<const Tensor> baseline,
                                          std::span<const Tensor> contender) const {
    finding.verdict = apply_rule(finding, baseline, contender);
    finding.right = who_is_right(finding, baseline, contender);
    return finding;
  }

  [[nodiscard]] RowVerdict apply_rule(const RowFinding& finding, std::span<const Tensor> baseline,
                                      std::span<const Tensor> contender) const {
    if (rule_ != nullptr) {
      return rule_->judge(
          {baseline, contender, tolerance_, tolerance_is_typed_, min_agreement_, in_unit_range_});
    }
    // Comparisons with NaN are false, which a rule could easily take for agreement.
    const auto is_nan = [](double value) { return std::isnan(value); };
    if (any_float_value(contender, is_nan) && !any_float_value(baseline, is_nan))
      return plainly_wrong("it gives NaN, and the baseline does not");
    try {
      return context_.user_rule(baseline, contender);
    } catch (const Error& error) {
      reject_at({"--agree"}, "the rule {} failed on {}: {}", rule_name_, finding.name,
                error.what());
    }
  }

  /// Rules for embeddings, boxes and images say that the outputs are not the scores of classes.
  [[nodiscard]] std::optional<std::array<bool, 2>> who_is_right(
      const RowFinding& finding, std::span<const Tensor> baseline,
      std::span<const Tensor> contender) const {
    const bool of_classes = rule_ != nullptr && rule_->reads_classes;
    if (!finding.row || *finding.row >= std::ssize(context_.true_labels) ||
        (rule_ != nullptr && !of_classes))
      return std::nullopt;
    const std::int64_t truth = context_.true_labels[static_cast<std::size_t>(*finding.row)];
    const auto theirs = label_of_row(baseline, in_unit_range_);
    if (truth < 0 || !theirs) return std::nullopt;
    if (theirs->classes && context_.assumed_classes && theirs->classes != context_.assumed_classes)
      return std::nullopt;
    if (theirs->classes && truth >= *theirs->classes) {
      if (!of_classes) return std::nullopt;
      reject("{} has the true label {}, but the model has only {} classes, counted from 0",
             finding.name, truth, *theirs->classes);
    }
    const auto own = label_of_row(contender, in_unit_range_);
    return std::array{theirs->label == truth, own && own->label == truth};
  }

  void report_rows(const RowTally& tally, bool generated, Agreement& agreement) const {
    agreement.rows = tally.rows();
    agreement.rows_agreeing = tally.agreeing();
    agreement.min_agreement = min_agreement_;
    agreement.accuracy = tally.accuracy();
    if (generated) agreement.generated = true;
    if (tally.worst().empty()) return;
    auto& rows = agreement.worst_rows.emplace();
    for (const RowFinding& finding : tally.worst()) {
      rows.push_back({finding.row, finding.name, finding.verdict.reason});
      renumber(rows.back().row);
    }
  }

  /// Returns the row that shows best that the outputs differ, if they do, and words to go before.
  [[nodiscard]] std::pair<const RowFinding*, std::string> decisive_finding(
      const RowTallies& tallies, const RowTally& tally) const {
    const RowTally& generated = tallies.generated;
    if (!tally.reaches(min_agreement_)) {
      if (&tally == &generated && !splits_generated()) return {tally.worst().data(), ""};
      return {
          tally.worst().data(),
          fmt::format("{} of {} rows agree by {}, and {:g}% must; ", format_count(tally.agreeing()),
                      format_count(tally.rows()), rule_name_, 100 * min_agreement_)};
    }
    if (tally.reaches_only_with_empty_rows(min_agreement_ / 2))
      return {tally.worst().data(), "most rows differ in which there is anything to compare; "};
    if (const RowFinding* finding = tally.unsteady())
      return {finding, "it is right in some calls only; "};
    // Noise is not what a model was made for, so beside real rows it counts only if most is wrong.
    const std::int64_t wrong = generated.rows() - generated.agreeing() - generated_near_misses_;
    if (&tally != &generated && (splits_generated() ? 2 * wrong > generated.rows() : wrong > 0))
      return {generated.worst().data(), "on generated inputs, "};
    return {nullptr, ""};
  }

  /// A random baseline may miss the share by itself, and then nothing follows from the contender's.
  [[nodiscard]] bool is_left_to_chance(const RowTally& tally, const Agreement& agreement) const {
    if (!floor_.reaches(min_agreement_)) return true;
    return agreement.reason && (close_.is_too_random() || tally.reaches(min_agreement_ / 2));
  }

  std::string rule_name_;
  const AgreementRule* rule_;
  bool is_close_;
  double min_agreement_;
  double tolerance_;
  bool tolerance_is_typed_;
  RuleContext context_;

  CloseCheck close_;
  RowTallies tallies_;
  RepeatedOutputs repeats_;
  RowTally floor_;  ///< It counts the rows in which a random baseline agrees with itself.
  std::vector<std::function<RowFinding()>> waiting_;
  std::int64_t calls_ = 0;
  std::int64_t generated_near_misses_ = 0;  ///< These fail the rule, though they are close.
  bool in_unit_range_ = true;
};

OutputJudge::OutputJudge(const Judging& judging, double tolerance, RuleContext context)
    : state_(std::make_unique<State>(judging, tolerance, std::move(context))) {}
OutputJudge::OutputJudge(OutputJudge&& other) noexcept = default;
OutputJudge& OutputJudge::operator=(OutputJudge&& other) noexcept = default;
OutputJudge::~OutputJudge() = default;

void OutputJudge::add_floor(std::span<const Tensor> baseline,
                            std::span<const Tensor> baseline_again, const Sample& sample) {
  state_->add_floor(baseline, baseline_again, sample);
}

void OutputJudge::add(std::span<const Tensor> baseline, std::span<const Tensor> contender,
                      const Sample& sample) {
  state_->add(baseline, contender, sample);
}

OutputCheck OutputJudge::result() const { return state_->result(); }

}  // namespace infermeter
