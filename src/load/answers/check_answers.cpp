#include "load/answers/check_answers.hpp"

#include <algorithm>

#include "load/answers/answer_judge.hpp"

namespace infermeter::load {
namespace {

constexpr std::int64_t usual_most_questions = 200;
constexpr std::int64_t questions_without_an_end = 50;
/// At a fixed rate, so many are in flight at most.
constexpr std::int64_t most_at_once = 16;

/// One contender's replies, by question. Those that failed have only their cause and message.
using Replies = std::vector<Reply>;

class AnswerPass {
 public:
  AnswerPass(const LoadContext& context, std::size_t case_index)
      : context_(context),
        plan_(context.plan),
        workload_(context.workload),
        api_(find_api(plan_.api)),
        index_(case_index),
        stats_(context.state.cases[case_index]) {
    workload_.begin_block(case_index);
    const auto planned = plan_.find_capacity ? std::nullopt : context.requests(case_index);
    const auto distinct = workload_.distinct(case_index);
    std::int64_t count = plan_.answer_requests.value_or(
        std::min(planned.value_or(distinct ? usual_most_questions : questions_without_an_end),
                 usual_most_questions));
    count = std::min(count, distinct.value_or(count));
    for (std::int64_t number = 0; number < count; ++number) {
      const std::int64_t turns = workload_.turns(number);
      for (std::int64_t turn = 0; turn < turns; ++turn) {
        ids_.push_back(
            {.case_index = case_index, .salt = context.salt + 1, .number = number, .turn = turn});
        const std::string name = workload_.name_of_request(case_index, number);
        questions_.push_back({turns > 1 ? fmt::format("{}, turn {}", name, turn + 1) : name,
                              turn + 1 == turns ? workload_.truth(number) : ""});
      }
    }
  }

  void run() {
    const std::vector<const RequestStats*> contenders = stats_.measured();
    if (contenders.size() < 2) return;
    const std::size_t baseline = stats_.index_of(*contenders[0]);
    const Replies first = ask(baseline);
    // The baseline's replies are kept only up to a limit, and that decides how many are compared.
    ids_.resize(first.size());
    questions_.resize(first.size());
    const Replies again = ask(baseline);
    for (const RequestStats* contender : std::span(contenders).subspan(1)) {
      if (contender->gave_up()) continue;
      const std::size_t index = stats_.index_of(*contender);
      OutputCheck check = judge(first, again, ask(index),
                                stats_.contenders[baseline].row.items_per_call.value_or(1));
      const std::scoped_lock lock(context_.state.mutex);
      stats_.outputs[index] = std::move(check);
    }
  }

 private:
  [[nodiscard]] std::int64_t at_once() const {
    const LoadCase& point = plan_.cases[index_];
    if (!point.rate && !plan_.find_capacity) return point.concurrency;
    return std::min(
        {point.concurrency, most_at_once, stats_.layout ? stats_.layout->in_flight : 4});
  }

  Replies send(std::size_t contender, std::size_t count, const Settings& fields) {
    Replies replies(count, Reply{cause::reset, "it was never sent"});
    Block block;
    block.route = &workload_.endpoints()[contender].route();
    block.count = static_cast<std::int64_t>(count);
    block.connections = at_once();
    block.opened_early = 0;
    block.make_reader = [] { return read_raw(true); };
    block.write_request = [&](std::int64_t position, std::int64_t /*turn*/, std::string& text) {
      RequestId id = ids_[static_cast<std::size_t>(position)];
      id.contender = contender;
      id.answer_fields = &fields;
      workload_.write_request(id, text);
    };
    std::size_t bytes = 0;
    std::size_t ended = 0;
    std::int64_t silences = 0;
    try {
      context_.client.run(block, [&](RequestOutcome& outcome) {
        bytes += outcome.reply.body.size();
        silences = outcome.reply.unanswered() ? silences + 1 : 0;
        replies[static_cast<std::size_t>(outcome.position)] = outcome.reply;
        ++ended;
        return bytes < limits::answer_bytes && silences < 3;
      });
    } catch (const Error& error) {
      context_.state.give_up(index_, contender, error.what());
    }
    if (bytes >= limits::answer_bytes) replies.resize(ended);
    return replies;
  }

  Replies ask(std::size_t contender) {
    Settings fields = api_.answer_fields;
    Settings with_likely = api_.likely_token_fields;
    with_likely.insert(fields.begin(), fields.end());
    // Not every server gives its most likely tokens, and some refuse to be asked.
    if (!api_.likely_token_fields.empty() && !ids_.empty()) {
      const Replies trial = send(contender, 1, with_likely);
      if (trial.at(0).ok() || trial[0].cause == cause::context_length) fields = with_likely;
    }
    return stats_.contenders[contender].gave_up() ? Replies{}
                                                  : send(contender, ids_.size(), fields);
  }

  [[nodiscard]] std::optional<Answer> answer_in(const Replies& replies, std::size_t question,
                                                std::string& problem) const {
    Reply reply = question < replies.size()
                      ? replies[question]
                      : Reply{cause::too_large, "the replies took too much memory"};
    std::optional<Answer> answer;
    if (reply.ok()) answer = api_.read_answer(reply.body, reply);
    if (reply.ok()) return answer;
    problem =
        fmt::format("{}: {}", reply.cause, context_.secrets.scrub(reply.message).substr(0, 300));
    return std::nullopt;
  }

  [[nodiscard]] OutputCheck judge(const Replies& first, const Replies& again, const Replies& own,
                                  std::int64_t batch) const {
    std::string of_baseline;
    std::string of_contender;
    const auto answers = [this](const Replies& replies, std::string& problem) {
      return [this, &replies, &problem](std::size_t question) {
        return answer_in(replies, question, problem);
      };
    };
    OutputCheck check;
    try {
      check = judge_answers({questions_, answers(first, of_baseline), answers(again, of_baseline),
                             answers(own, of_contender), batch},
                            plan_, context_.rules);
    } catch (const Error& error) {
      // The timed requests are worth keeping, whatever is wrong with a rule.
      check.not_compared = {error.what()};
    }
    // A request that only the contender fails may be just the one that it would get wrong.
    std::int64_t unanswered = 0;
    std::string ignored;
    for (std::size_t i = 0; !of_contender.empty() && i < questions_.size(); ++i)
      unanswered += !answer_in(own, i, ignored) && answer_in(first, i, ignored) ? 1 : 0;
    if (unanswered > 0)
      check.not_compared.push_back(fmt::format("it failed {} of {} requests ({})", unanswered,
                                               questions_.size(), of_contender));
    if (!check.agreement.calls && check.not_compared.empty())
      check.not_compared.push_back(fmt::format("the baseline gave no answer ({})", of_baseline));
    check.agreement.agree = !check.agreement.reason && check.not_compared.empty();
    check.advice = "Mend that, and run it again.";
    return check;
  }

  const LoadContext& context_;
  const LoadPlan& plan_;
  Workload& workload_;
  const ServerApi& api_;
  std::size_t index_;
  CaseStats& stats_;
  std::vector<RequestId> ids_;
  std::vector<Question> questions_;
};

}  // namespace

void check_answers(const LoadContext& context, std::size_t case_index) {
  AnswerPass(context, case_index).run();
}

}  // namespace infermeter::load
