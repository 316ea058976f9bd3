#include "measure/check/check_runner.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "stats/distribution.hpp"

namespace infermeter {
namespace {

/// The check may take this share of the time that the workers took to start, or the least budget.
constexpr double check_share = 0.08;
constexpr Seconds least_check_budget{0.06};
/// Someone who gates on agreement would rather wait.
constexpr double gated_budget_factor = 4;
/// A thorough check asks so many more questions than the briefest.
constexpr std::int64_t questions_for_thorough = 5;
constexpr std::int64_t most_spare_questions = 10;
/// The timed calls on seen inputs are reproduced by so much of a turn.
constexpr Seconds lead_in{0.001};
constexpr double most_lead_in_calls = 100;

std::int64_t calls_before_pair(Seconds call_time) {
  const double fitting = lead_in / std::max(call_time, Seconds{1e-9});
  return static_cast<std::int64_t>(std::clamp(fitting, 1.0, most_lead_in_calls));
}

Seconds median_latency(const ContenderRecord& entry) {
  std::vector<double> medians;
  for (const Round& round : entry.rounds()) medians.push_back(round.median);
  return Seconds{medians.empty() ? 0 : median_of(medians)};
}

bool make_same_values(const InputRecipe& a, const InputRecipe& b) {
  return a.slot == b.slot && a.info.dtype == b.info.dtype && a.info.shape == b.info.shape;
}

}  // namespace

CheckRunner::CheckRunner(Host host, CaseRecord& record, std::vector<std::size_t> contenders,
                         std::int64_t repeat)
    : host_(std::move(host)),
      record_(record),
      contenders_(std::move(contenders)),
      repeat_(repeat),
      first_round_(record.next_round) {
  std::ranges::sort(contenders_);
}

bool CheckRunner::is_active() const { return repeat_ == 0 && record_.survivors().size() > 1; }

bool CheckRunner::is_thorough() const {
  return record_.answers.spare_questions >= questions_for_thorough;
}

std::vector<std::size_t> CheckRunner::alive() const {
  std::vector<std::size_t> indices = contenders_;
  std::erase_if(indices, [&](std::size_t i) { return record_.entries[i].failed(); });
  return indices;
}

const ResolvedInputs* CheckRunner::layout() const {
  for (const std::size_t contender : contenders_) {
    const ContenderRecord& entry = record_.entries[contender];
    if (!entry.failed() && entry.check.inputs) return &*entry.check.inputs;
  }
  return nullptr;
}

std::int64_t CheckRunner::batches() const {
  const ResolvedInputs* inputs = layout();
  if (inputs == nullptr || inputs->rows == 0 || inputs->items == 0) return 1;
  return (inputs->rows + inputs->items - 1) / inputs->items;
}

bool CheckRunner::rows_vary_all_inputs() const {
  return batches() > 1 && std::ranges::all_of(layout()->recipes, [](const InputRecipe& recipe) {
           return recipe.has_rows || recipe.is_structural || recipe.is_control;
         });
}

/// Steps of the golden ratio spread any number of rounds evenly over the rows.
std::int64_t CheckRunner::batch_of_round() const {
  const double place = (static_cast<double>(round()) * std::numbers::phi) +
                       (static_cast<double>(repeat_) * std::numbers::sqrt2);
  return static_cast<std::int64_t>((place - std::floor(place)) * static_cast<double>(batches()));
}

Question CheckRunner::question_on(Question::Kind kind, std::int64_t batch, std::string when) const {
  Question question{kind, batch, {std::move(when)}};
  const ResolvedInputs* inputs = layout();
  if (inputs == nullptr) return question;
  question.sample.batch = inputs->items;
  if (inputs->rows > 0 && kind != Question::Kind::unseen) {
    question.sample.first_row = batch * inputs->items;
    question.sample.rows = std::min(inputs->items, inputs->rows - (batch * inputs->items));
  }
  for (const InputRecipe& recipe : inputs->recipes) {
    if (recipe.is_structural && recipe.info.shape.size() <= 2)
      question.masks.push_back(
          make_input(recipe, inputs->seed, recipe.has_rows ? batch * inputs->items : 0));
  }
  return question;
}

std::vector<Tensor> CheckRunner::rows_for(std::size_t contender, std::int64_t batch) const {
  const ResolvedInputs& inputs = record_.entries[contender].check.inputs.value();
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.recipes.size());
  for (const InputRecipe& recipe : inputs.recipes)
    tensors.push_back(make_input(recipe, inputs.seed, recipe.has_rows ? batch * inputs.items : 0));
  return tensors;
}

std::optional<UnseenInputs> CheckRunner::unseen_for(std::size_t contender, std::int64_t variant) {
  const ResolvedInputs& inputs = record_.entries[contender].check.inputs.value();
  if (made_.variant != variant ||
      !std::ranges::equal(inputs.recipes, record_.entries[made_.contender].check.inputs->recipes,
                          make_same_values)) {
    const auto number = static_cast<std::uint64_t>(variant);
    std::optional<UnseenInputs> fresh;
    if (std::ranges::all_of(inputs.recipes, &InputRecipe::is_drawn) && !inputs.recipes.empty()) {
      fresh = take_drawn_inputs(inputs.recipes,
                                run_trial(contender, {.draw = inputs.seed + number}).outputs);
    }
    if (!fresh) fresh = make_unseen_inputs(inputs.recipes, inputs.seed, number);
    made_ = {variant, contender, std::move(fresh)};
  }
  std::optional<UnseenInputs> unseen = made_.unseen;
  for (std::size_t i = 0; unseen && i < inputs.recipes.size(); ++i)
    unseen->inputs[i].info.name = inputs.recipes[i].info.name;
  return unseen;
}

Trial CheckRunner::run_trial(std::size_t contender, TrialRequest request) {
  std::set<std::string>& changed = record_.entries[contender].check.changed_inputs;
  request.restore = !changed.empty();
  Trial trial = host_.pool.loaded(contender).run_trial(std::move(request), host_.limit(contender));
  changed.insert(trial.changed_inputs.begin(), trial.changed_inputs.end());
  return trial;
}

void CheckRunner::deliver_rows(std::size_t contender, std::int64_t batch) {
  if (batches() > 1) run_trial(contender, {.inputs = rows_for(contender, batch), .call = false});
}

void CheckRunner::settle() {
  record_.answers.settle(record_, [&] { return host_.bench.rule_context(record_.index); });
}

SelfCheck CheckRunner::compare_with_itself(std::size_t contender,
                                           const std::vector<Tensor>& first) {
  SelfCheck self;
  if (layout() == nullptr) return self;
  std::vector<Tensor> unseeded = run_trial(contender, {.seed = false}).outputs;
  if (same_bits(first, unseeded)) return self;
  const double tolerance =
      record_.judging.tolerance.value_or(tolerance_of(record_.entries[contender].row, first));
  const auto differs = [&](const std::vector<Tensor>& again) {
    return compare_outputs(first, again, tolerance).reason.has_value();
  };
  self.needs_seed = differs(unseeded);
  if (self.needs_seed) self.unseeded = std::move(unseeded);
  // One more call shows that the seed settles it. The floor of a random model takes three.
  constexpr int calls_for_a_floor = 3;
  for (int i = 0; i < calls_for_a_floor && (i == 0 || self.is_random); ++i) {
    std::vector<Tensor> again = run_trial(contender, {}).outputs;
    if (same_bits(first, again)) break;
    self.is_random = self.is_random || differs(again);
    self.others.push_back(std::move(again));
  }
  return self;
}

void CheckRunner::ask_first() {
  const Question question = question_on(Question::Kind::first, 0, "before timing");
  // Of contenders that run one after another, any may turn out to be the baseline.
  const bool together = alive() == record_.survivors();
  for (const std::size_t contender : contenders_) {
    std::optional<SelfCheck> self;
    std::optional<std::vector<Tensor>> first;
    host_.attempt(contender, [&] {
      std::vector<Tensor> outputs = run_trial(contender, {.poison = true}).outputs;
      if (!together || contender == record_.survivors()[0])
        self = compare_with_itself(contender, outputs);
      first = std::move(outputs);
    });
    if (!first) continue;
    const bool derives = layout() != nullptr &&
                         std::ranges::count(layout()->recipes, Fill::copy, &InputRecipe::fill) > 0;
    record_.answers.add_first(contender, std::move(*first), derives, std::move(self), question);
    settle();
  }
}

void CheckRunner::ask_first_again() {
  Question question = question_on(Question::Kind::first_again, 0, "after timing");
  question.after_timing = question.on_first_inputs = true;
  for (const std::size_t contender : contenders_) {
    std::optional<Trial> trial;
    host_.attempt(contender, [&] { trial = run_trial(contender, {.poison = true}); });
    if (trial) record_.answers.add(contender, question, std::move(*trial));
    settle();
  }
}

void CheckRunner::ask_unseen(bool after_timing, bool new_buffers) {
  Question question =
      question_on(Question::Kind::unseen, 0,
                  fmt::format("on an unseen input{} {} timing", new_buffers ? " in new memory" : "",
                              after_timing ? "after" : "before"));
  question.number = ++variant_;
  question.after_timing = after_timing;
  for (const std::size_t contender : contenders_) {
    ContenderRecord& entry = record_.entries[contender];
    std::optional<Trial> trial;
    host_.attempt(contender, [&] {
      std::optional<UnseenInputs> unseen = unseen_for(contender, variant_);
      if (!unseen) return;
      entry.check.met_other_inputs = true;
      question.derived = unseen->derived;
      // Poison slows a call, so the calls in known buffers are the ones that are timed.
      const bool is_timed = after_timing && !new_buffers;
      const bool is_paired = is_timed && entry.call_time < lead_in;
      trial = run_trial(contender,
                        {.inputs = std::move(unseen->inputs),
                         .may_refuse = true,
                         .new_buffers = new_buffers,
                         .poison = !is_timed,
                         .calls_before = is_paired ? calls_before_pair(entry.call_time) : 0});
      if (is_timed) entry.check.times.add(*trial);
    });
    // Where there are more rows, they show an old answer better than changed ones can.
    if (trial && !(question.derived && rows_vary_all_inputs()))
      record_.answers.add(contender, question, std::move(*trial));
    settle();
  }
}

void CheckRunner::ask_all_rows() {
  const auto row_name = host_.bench.rule_context(record_.index).row_name;
  for (std::int64_t batch = 1; batch < batches() && is_active(); ++batch) {
    const Question question = question_on(Question::Kind::rows, batch, "before timing");
    const std::int64_t first = question.sample.first_row.value_or(0);
    host_.bench.report(fmt::format("checking row {} of {}", first + 1, layout()->rows),
                       std::nullopt);
    for (const std::size_t contender : contenders_) {
      std::optional<Trial> trial;
      host_.attempt(contender, [&] {
        try {
          trial = run_trial(contender, {.inputs = rows_for(contender, batch), .inputs_stay = true});
        } catch (const Error& error) {
          const auto& recipes = record_.entries[contender].check.inputs->recipes;
          const std::string row =
              row_name ? row_name(first)
                       : fmt::format("row {} of {}", first,
                                     std::ranges::find(recipes, true, &InputRecipe::has_rows)
                                         ->source->info.name);
          fail(error.cause(), "{}{}: {}", question.sample.rows > 1 ? "the batch from " : "", row,
               error.what());
        }
      });
      if (trial) record_.answers.add(contender, question, std::move(*trial));
      settle();
    }
  }
  for (const std::size_t contender : contenders_)
    host_.attempt(contender, [&] { deliver_rows(contender, 0); });
}

void CheckRunner::before_timing(Seconds start_cost) {
  if (!is_active()) return;
  if (layout() == nullptr) return ask_first();
  host_.bench.report("checking outputs", std::nullopt);
  for (;;) {
    const Seconds start = host_.bench.now();
    ask_first();
    if (layout() == nullptr) return;
    const std::size_t baseline = record_.survivors()[0];
    ask_before_timing(start, start_cost);
    if (alive().size() < 2 || record_.survivors()[0] == baseline) return;
    // The baseline has failed, so the others are compared anew with the one that takes its place.
    record_.answers.close();
  }
}

/// `start` is when the first question was asked.
void CheckRunner::ask_before_timing(Seconds start, Seconds start_cost) {
  for (const std::size_t contender : alive())
    record_.entries[contender].check.met_other_inputs = batches() > 1;
  ask_unseen(false, true);
  if (!record_.answers.spare_questions) {
    const Seconds budget = std::max(least_check_budget, check_share * start_cost) *
                           (record_.judging.gates.agreement ? gated_budget_factor : 1);
    // Two questions and the baseline's extra call have been paid for, and two more are due.
    const Seconds each = std::max(host_.bench.now() - start, Seconds{1e-6}) / 2.5;
    record_.answers.spare_questions = static_cast<std::int64_t>(
        std::clamp((budget / each) - 4.5, 0.0, static_cast<double>(most_spare_questions)));
  }
  if (is_thorough()) ask_unseen(false, false);
  if (batches() > 1) ask_all_rows();
  made_ = {};
}

void CheckRunner::before_turn(std::size_t contender, TurnRequest& request) {
  if (request.probe != Probe::clock || layout() == nullptr) return;
  deliver_rows(contender, batch_of_round());
  // Overlapping calls that change their inputs cannot give the right answer, and get no verdict.
  const bool may_be_wrong = record_.header.timing == Timing::pipelined &&
                            !record_.entries[contender].check.changed_inputs.empty();
  const bool is_due = round() == 2 || (is_thorough() && (round() == 7 || round() == 30));
  request.keep_outputs = is_due && is_active() && !may_be_wrong;
}

// The outputs are judged after the rounds, which that would otherwise hold up.
void CheckRunner::after_turn(std::size_t contender, Turn& turn) {
  if (!turn.outputs) return;
  Question question = question_on(Question::Kind::timed, batch_of_round(), "in a timed call");
  question.number = round();
  question.on_first_inputs = batch_of_round() == 0;
  record_.answers.add(contender, question, {std::move(*turn.outputs)});
}

/// Returns false if the contender has no further unseen input to be timed on.
bool CheckRunner::time_pair(std::size_t contender) {
  ContenderRecord& entry = record_.entries[contender];
  const std::size_t pairs = entry.check.times.pairs();
  host_.attempt(contender, [&] {
    std::optional<UnseenInputs> unseen = unseen_for(contender, ++variant_);
    if (!unseen) return;
    entry.check.times.add(
        run_trial(contender, {.inputs = std::move(unseen->inputs),
                              .may_refuse = true,
                              .calls_before = calls_before_pair(entry.call_time)}));
  });
  return entry.check.times.pairs() > pairs;
}

/// Most contenders are cleared by the calls that they have made already.
void CheckRunner::clear_or_confirm_penalties() {
  const std::vector<std::size_t> all = record_.survivors();
  bool any_confirmed = false;
  for (const std::size_t contender : alive()) {
    CheckRecord& check = record_.entries[contender].check;
    check.timed = median_latency(record_.entries[contender]);
    if (check.timed <= Seconds{}) continue;
    double bar = UnseenTimes::penalty_that_matters(1);
    for (const std::size_t other : all) {
      if ((other == all[0]) == (contender == all[0])) continue;
      const Seconds theirs = median_latency(record_.entries[other]);
      bar =
          std::min(bar, theirs > Seconds{} ? UnseenTimes::penalty_that_matters(theirs / check.timed)
                                           : UnseenTimes::least_penalty);
    }
    while (check.times.needs_pair(check.timed, bar) && time_pair(contender))
      host_.bench.report("timing unseen inputs", std::nullopt);
    any_confirmed = any_confirmed || check.times.is_confirmed(check.timed);
  }
  // A penalty counts only beyond the other side's, which must therefore be known.
  if (!any_confirmed && alive() == all) return;
  for (const std::size_t contender : alive()) {
    const UnseenTimes& times = record_.entries[contender].check.times;
    const bool is_needed = any_confirmed || record_.entries[contender].call_time < 10 * lead_in;
    while (is_needed && times.pairs() < UnseenTimes::least_pairs && time_pair(contender))
      host_.bench.report("timing unseen inputs", std::nullopt);
  }
}

void CheckRunner::after_timing() {
  if (!is_active() || layout() == nullptr) return;
  settle();
  for (const std::size_t contender : contenders_)
    host_.attempt(contender, [&] { deliver_rows(contender, 0); });
  const std::int64_t spare = record_.answers.spare_questions.value_or(0);
  for (std::int64_t i = is_thorough() ? questions_for_thorough : 0; i <= spare; ++i)
    ask_unseen(true, false);
  // Something is compared after timing even where the unseen inputs are not.
  const bool met_others = std::ranges::all_of(
      alive(), [&](std::size_t i) { return record_.entries[i].check.met_other_inputs == true; });
  if (is_thorough() || batches() > 1 || !met_others) ask_first_again();
  // The numbers of the questions must not depend on how many pairs these workers need.
  const std::int64_t next_question = variant_++;
  clear_or_confirm_penalties();
  variant_ = next_question;
  if (is_thorough()) ask_unseen(true, true);
  made_ = {};
}

}  // namespace infermeter
