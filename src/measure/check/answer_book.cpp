#include "measure/check/answer_book.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "measure/case_record.hpp"

namespace infermeter {
namespace {

using Shares = std::vector<std::pair<std::string, double>>;

double share_unchanged(const Tensor& before, const Tensor& now) {
  if (before.data.size() != now.data.size() || now.data.empty()) return 0;
  if (now.content != Content::numbers) return before.data == now.data ? 1 : 0;
  const auto size = static_cast<std::size_t>(std::max(bits_of(now.info.dtype) / 8, 1));
  const std::byte* old_values = before.data.data();
  const std::byte* new_values = now.data.data();
  // A sample is enough for a large tensor, and an odd step visits every column.
  const std::size_t count = now.data.size() / size;
  const std::size_t step = (count >> 16U) | 1U;
  double same = 0;
  double seen = 0;
  for (std::size_t i = 0; i < count; i += step, ++seen) {
    if (std::memcmp(old_values + (i * size), new_values + (i * size), size) == 0) ++same;
  }
  return same / seen;
}

/// Says whether much more of some output has stayed as it was than of the baseline's. Coarse types
/// keep many values by rounding alone.
bool is_stale(const Shares& baseline, const Shares& contender, double tolerance) {
  const double allowed = std::clamp(4 * tolerance, 0.02, 0.8);
  for (std::size_t i = 0; i < std::min(baseline.size(), contender.size()); ++i) {
    const auto namesake =
        std::ranges::find(baseline, contender[i].first, &Shares::value_type::first);
    const double expected = namesake != baseline.end() ? namesake->second : baseline[i].second;
    if (contender[i].second > expected + allowed) return true;
  }
  return false;
}

Sample sample_of(const Question& question) {
  Sample sample = question.sample;
  sample.inputs = question.masks;
  sample.is_unseen = question.kind == Question::Kind::unseen;
  return sample;
}

}  // namespace

// Rounding in any input or output limits agreement as much as rounding inside the model does.
double tolerance_of(const ContenderResult& row, std::span<const Tensor> outputs) {
  double tolerance = tolerance_for(row.precision.value_or("fp32"));
  const auto consider = [&](DType type) {
    if (is_float(type) && bits_of(type) <= 32)
      tolerance = std::max(tolerance, tolerance_for(name_of(type)));
  };
  for (const TensorInfo& input : row.inputs) consider(input.dtype);
  for (const Tensor& output : outputs) consider(output.info.dtype);
  return tolerance;
}

bool same_bits(std::span<const Tensor> a, std::span<const Tensor> b) {
  return std::ranges::equal(a, b, [](const Tensor& one, const Tensor& other) {
    return one.info.shape == other.info.shape && one.data.size() == other.data.size() &&
           (one.data.empty() ||
            std::memcmp(one.data.data(), other.data.data(), one.data.size()) == 0);
  });
}

void AnswerBook::add_first(std::size_t contender, std::vector<Tensor> outputs, bool keep,
                           std::optional<SelfCheck> self, const Question& question) {
  if (keep || self) firsts_[contender] = outputs;
  if (self) self_checks_[contender] = std::move(*self);
  add(contender, question, {std::move(outputs)});
}

void AnswerBook::add(std::size_t contender, const Question& question, Trial trial) {
  Answer answer{{}, std::move(trial.refusal), {}};
  if (question.derived) {
    const std::vector<Tensor>& first = firsts_[contender];
    for (std::size_t i = 0; i < std::min(first.size(), trial.outputs.size()); ++i) {
      answer.unchanged.emplace_back(first[i].info.name,
                                    share_unchanged(first[i], trial.outputs[i]));
    }
  }
  answer.receipt = store_.put(std::move(trial.outputs));
  const PageKey key{question.kind, question.number};
  Page& page = pages_.try_emplace(key, Page{question, {}, {}}).first->second;
  if (page.answers.contains(contender)) store_.drop(page.answers.at(contender).receipt);
  page.answers.insert_or_assign(contender, std::move(answer));
  changed_pages_.insert(key);
}

void AnswerBook::settle(const CaseRecord& record, const std::function<RuleContext()>& context) {
  const std::vector<std::size_t> alive = record.survivors();
  for (const PageKey& key : std::exchange(changed_pages_, {})) {
    Page& page = pages_.at(key);
    if (!alive.empty() && page.answers.contains(alive[0]))
      settle_page(page, record, alive, context);
    const auto is_due = [&](std::size_t i) { return i != alive[0] && !page.judged.contains(i); };
    if (std::ranges::any_of(alive, is_due)) continue;
    for (const auto& entry : page.answers) store_.drop(entry.second.receipt);
    pages_.erase(key);
  }
}

void AnswerBook::settle_page(Page& page, const CaseRecord& record,
                             std::span<const std::size_t> alive,
                             const std::function<RuleContext()>& context) {
  const std::size_t baseline = alive[0];
  for (const std::size_t contender : alive.subspan(1)) {
    if (!page.answers.contains(contender)) continue;
    if (page.question.kind == Question::Kind::first && self_checks_.contains(baseline))
      open_pair(page, record, baseline, contender, context());
    // One that took a failed baseline's place half way has missed some questions.
    if (pairs_.contains({baseline, contender})) judge(page, baseline, contender);
    store_.drop(page.answers.at(contender).receipt);
    page.answers.erase(contender);
    page.judged.insert(contender);
  }
  OutputStore::put_back(page.answers.at(baseline).receipt);
}

void AnswerBook::open_pair(Page& page, const CaseRecord& record, std::size_t baseline,
                           std::size_t contender, RuleContext context) {
  const std::vector<Tensor>& first = firsts_.at(baseline);
  const std::vector<Tensor>& own = store_.read(page.answers.at(contender).receipt);
  if (first.empty() && own.empty()) return;
  const double tolerance =
      record.judging.tolerance.value_or(std::max(tolerance_of(record.entries[baseline].row, first),
                                                 tolerance_of(record.entries[contender].row, own)));
  ChangedInputCheck on_changed_inputs(record.judging, tolerance, context.user_rule);
  Pair pair{
      std::move(on_changed_inputs), {record.judging, tolerance, std::move(context)}, tolerance, {}};
  const SelfCheck& self = self_checks_.at(baseline);
  // A compiler or another runtime draws other noise from the same seed.
  if (self.needs_seed && compare_outputs(first, own, tolerance).reason)
    pair.judge.add_floor(first, self.unseeded, sample_of(page.question));
  const std::vector<std::vector<Tensor>>& others = self.others;
  for (std::size_t i = 0; i < others.size(); ++i) {
    pair.judge.add_floor(first, others[i], sample_of(page.question));
    if (i > 0) pair.judge.add_floor(others[i - 1], others[i], sample_of(page.question));
  }
  pairs_.insert_or_assign({baseline, contender}, std::move(pair));
}

void AnswerBook::judge(Page& page, std::size_t baseline, std::size_t contender) {
  const Question& question = page.question;
  const SelfCheck& self = self_checks_.at(baseline);
  const bool timed = question.kind == Question::Kind::timed;
  // A baseline with a state has by now made another number of calls than the contender.
  if ((timed && self.needs_seed) || (question.after_timing && self.is_random)) return;
  Pair& pair = pairs_.at({baseline, contender});
  Answer& theirs = page.answers.at(baseline);
  Answer& own = page.answers.at(contender);
  if (own.refusal && !theirs.refusal && !question.derived && !pair.refusal)
    pair.refusal = fmt::format("it fails {}: {}", question.sample.when, *own.refusal);
  if (own.refusal || theirs.refusal) return;

  const std::vector<Tensor>& expected = store_.read(theirs.receipt);
  const std::vector<Tensor>& first = firsts_.at(baseline);
  if (question.derived && !is_stale(theirs.unchanged, own.unchanged, pair.tolerance)) {
    return pair.on_changed_inputs.add({first, firsts_[contender]},
                                      {expected, store_.read(own.receipt)}, sample_of(question));
  }
  if (question.on_first_inputs && !self.is_random && !same_bits(first, expected))
    pair.judge.add_floor(first, expected, sample_of(question));
  pair.judge.add(expected, store_.read(own.receipt), sample_of(question));
}

void AnswerBook::close() {
  pages_.clear();
  changed_pages_.clear();
  firsts_.clear();
  self_checks_.clear();
  store_ = OutputStore();
}

std::optional<OutputCheck> AnswerBook::result(std::size_t baseline, std::size_t contender) const {
  const auto found = pairs_.find({baseline, contender});
  if (found == pairs_.end()) {
    const bool lost_its_baseline = std::ranges::any_of(pairs_, [&](const auto& entry) {
      return entry.first.first != baseline && entry.first.second == contender;
    });
    if (baseline == contender || !lost_its_baseline) return std::nullopt;
    return OutputCheck{.not_compared = {"the first baseline failed after the outputs were checked"},
                       .advice = "Run again without the contender that failed."};
  }
  OutputCheck check = found->second.judge.result();
  if (found->second.refusal && !check.agreement.reason) {
    check.agreement.agree = false;
    check.agreement.reason = found->second.refusal;
  }
  if (auto doubt = found->second.on_changed_inputs.doubt(); doubt && !check.agreement.reason) {
    check.agreement.agree = false;
    if (check.not_compared.empty())
      check.advice = "To settle it, give rows for more than one batch with --input and --batch.";
    check.not_compared.push_back(std::move(*doubt));
  }
  return check;
}

}  // namespace infermeter
