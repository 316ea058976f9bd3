#include "load/answers/answer_judge.hpp"

#include <algorithm>

#include "formats/pictures.hpp"
#include "judge/agreement/tally.hpp"
#include "load/answers/same_text.hpp"
#include "load/apis/api.hpp"
#include "load/apis/base64.hpp"
#include "stats/paired_shares.hpp"

namespace infermeter::load {
namespace {

constexpr double usual_share_of_texts = 0.98;
constexpr std::size_t pairs_kept = 5;
constexpr std::int64_t thumbnail_side = 256;

/// A rule of the user's own gets a text as `run` would give it, after its length.
std::vector<Tensor> as_outputs(const std::string& text) {
  return {Tensor::of_bytes("text", Content::text, fmt::format("{}:{}", text.size(), text))};
}

class TextJudge {
 public:
  TextJudge(const LoadPlan& plan, const AnswerRules& rules)
      : judging_(plan.judging), rules_(rules) {}

  void add(std::size_t index, const Question& question, const Answer& baseline,
           const std::optional<Answer>& again, const Answer& contender) {
    RowFinding finding{static_cast<std::int64_t>(index), question.name, "",
                       compare(baseline, contender)};
    if (!question.truth.empty())
      finding.right = {is_right(baseline, question), is_right(contender, question)};
    if (again) {
      const bool repeats = compare(baseline, *again).agrees;
      ++repeated_;
      unsteady_ += repeats ? 0 : 1;
      gained_ += !repeats && finding.verdict.agrees ? 1 : 0;
      lost_ += repeats && !finding.verdict.agrees ? 1 : 0;
    }
    tally_.add(std::move(finding));
  }

  [[nodiscard]] OutputCheck result() const {
    OutputCheck check;
    if (tally_.rows() == 0) return check;
    const double share =
        judging_.min_agreement.value_or(judging_.agree == close_rule ? 1 : usual_share_of_texts);
    Agreement& found = check.agreement;
    found = {.rule = judging_.agree,
             .calls = tally_.rows(),
             .rows = tally_.rows(),
             .rows_agreeing = tally_.agreeing(),
             .min_agreement = share,
             .accuracy = tally_.accuracy()};
    if (!tally_.worst().empty()) found.worst_rows.emplace();
    for (const RowFinding& one : tally_.worst())
      found.worst_rows->push_back({one.row, one.name, one.verdict.reason});
    if (unsteady_ > 0)
      check.random_baseline =
          fmt::format("{} of {} replies differ from its own earlier ones", unsteady_, repeated_);
    // A baseline that differs from itself excuses as much of a contender, but no more.
    const bool is_excused =
        unsteady_ > 0 && paired_share_interval(gained_, lost_, repeated_)[1] >= 0;
    if (!tally_.reaches(share) && is_excused) {
      check.not_compared.push_back(
          fmt::format("{} of {} replies agree, and the baseline agrees with itself no more often",
                      tally_.agreeing(), tally_.rows()));
    } else if (!tally_.reaches(share)) {
      found.reason = fmt::format("{} of {} replies agree by {}, and {:g}% must; for {}, {}",
                                 tally_.agreeing(), tally_.rows(), judging_.agree, 100 * share,
                                 tally_.worst()[0].name, tally_.worst()[0].verdict.reason);
    } else if (!tally_.proves_anything()) {
      check.not_compared.emplace_back("every reply is empty on both sides");
    }
    return check;
  }

 private:
  [[nodiscard]] RowVerdict compare(const Answer& baseline, const Answer& other) const {
    if (rules_.agree) return rules_.agree(as_outputs(baseline.text), as_outputs(other.text));
    return same_text(baseline, other,
                     judging_.agree == close_rule ? -1 : judging_.tolerance.value_or(usual_tie));
  }

  [[nodiscard]] bool is_right(const Answer& answer, const Question& question) const {
    return rules_.truth ? rules_.truth(as_outputs(answer.text), as_outputs(question.truth)).agrees
                        : contains_answer(answer.text, question.truth);
  }

  const Judging& judging_;
  const AnswerRules& rules_;
  RowTally tally_;
  std::int64_t repeated_ = 0;
  std::int64_t unsteady_ = 0;  ///< The baseline differs from itself in so many of those.
  std::int64_t gained_ = 0;
  std::int64_t lost_ = 0;
};

/// Calls `visit` for each question that both sides have answered.
template <class Visit>
void for_each_pair(const AnswerSheets& sheets, const AnswersOf& other, Visit visit) {
  for (std::size_t i = 0; i < sheets.questions.size(); ++i) {
    const std::optional<Answer> baseline = sheets.baseline(i);
    const std::optional<Answer> own = other(i);
    if (baseline && own) visit(i, *baseline, *own);
  }
}

OutputCheck judge_tensors(const AnswerSheets& sheets, const LoadPlan& plan,
                          const AnswerRules& rules) {
  // A server does not say in what precision it computes, so only its outputs' types can loosen
  // this.
  double tolerance = 0;
  for (std::size_t i = 0; i < sheets.questions.size() && tolerance == 0; ++i) {
    for (const AnswersOf* side : {&sheets.baseline, &sheets.contender}) {
      for (const Tensor& output : (*side)(i).value_or(Answer{}).tensors)
        tolerance = std::max(
            tolerance,
            tolerance_for(is_float(output.info.dtype) ? name_of(output.info.dtype) : "fp32"));
    }
  }
  const auto row_name = [&](std::int64_t row) {
    const std::string& name = sheets.questions[static_cast<std::size_t>(row / sheets.batch)].name;
    return sheets.batch > 1 ? fmt::format("{}, item {}", name, (row % sheets.batch) + 1) : name;
  };
  OutputJudge judge(plan.judging, plan.judging.tolerance.value_or(tolerance),
                    {{}, row_name, rules.agree});
  const auto sample = [&](std::size_t i) {
    return Sample{"", static_cast<std::int64_t>(i) * sheets.batch, sheets.batch, sheets.batch};
  };
  for_each_pair(sheets, sheets.baseline_again,
                [&](std::size_t i, const Answer& first, const Answer& again) {
                  judge.add_floor(first.tensors, again.tensors, sample(i));
                });
  for_each_pair(sheets, sheets.contender,
                [&](std::size_t i, const Answer& baseline, const Answer& own) {
                  judge.add(baseline.tensors, own.tensors, sample(i));
                });
  return judge.result();
}

std::optional<ShownReply> shown_reply(const std::optional<Answer>& answer) {
  if (!answer) return std::nullopt;
  if (answer->tensors.empty()) return ShownReply{answer->text.substr(0, limits::shown_reply_bytes)};
  const Tensor& first = answer->tensors[0];
  if (first.info.name != "image" || first.info.dtype != DType::uint8 ||
      first.info.shape.size() != 4 || first.info.shape[3] != 3 || first.data.empty())
    return std::nullopt;
  return ShownReply{{}, encode_base64(encode_thumbnail(first, thumbnail_side))};
}

}  // namespace

OutputCheck judge_answers(const AnswerSheets& sheets, const LoadPlan& plan,
                          const AnswerRules& rules) {
  OutputCheck check;
  if (find_api(plan.api).usual_rule == tokens_rule) {
    TextJudge judge(plan, rules);
    for_each_pair(sheets, sheets.contender,
                  [&](std::size_t i, const Answer& baseline, const Answer& own) {
                    judge.add(i, sheets.questions[i], baseline, sheets.baseline_again(i), own);
                  });
    check = judge.result();
  } else {
    check = judge_tensors(sheets, plan, rules);
  }
  if (!plan.keeps_replies || !check.agreement.worst_rows) return check;
  std::vector<WorstRow>& worst = *check.agreement.worst_rows;
  for (WorstRow& row : std::span(worst).first(std::min(worst.size(), pairs_kept))) {
    const auto question = static_cast<std::size_t>(row.row.value_or(0) / sheets.batch);
    row.baseline = shown_reply(sheets.baseline(question));
    row.contender = shown_reply(sheets.contender(question));
  }
  return check;
}

}  // namespace infermeter::load
