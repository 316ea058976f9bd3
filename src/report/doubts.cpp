#include "report/doubts.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "stats/tail.hpp"

namespace infermeter {
namespace {

/// The cure is a sentence without its full stop. It is empty for a doubt of a later release.
struct DoubtWords {
  std::string cause;
  std::string cure;

  bool operator==(const DoubtWords&) const = default;
};

DoubtWords words_for_withheld(const CaseResult& one) {
  if (one.has_warning(WarningCode::same_run))
    return {"the same run is on both sides", "Give other files"};
  if (one.has_warning(WarningCode::failures_differ))
    return {"failures may flatter one side", "Fix those first"};
  return {"unfinished requests may flatter one side", "Let them end, with a longer --max-time"};
}

/// Says how to get more evidence, in a form that can follow "or".
std::string way_to_more_evidence(const CaseResult& one, const OpenEnum<Doubt>& doubt) {
  if (one.kind == CaseKind::compare) return "give more files a side (--before, --after)";
  if (one.tuning) return "raise --budget, and let the search finish";
  if (one.metric == "capacity") return "raise --max-time, or lower --ci-width";
  if (one.kind == CaseKind::load) return "raise --requests or --duration, and any --max-time";
  return doubt == Doubt::processes_differ ? "raise --repeats and --max-time"
                                          : "raise --max-time or --iterations";
}

DoubtWords words_for_doubt(const CaseResult& one, const Comparison& comparison) {
  const OpenEnum<Doubt>& doubt = *comparison.doubt;
  const std::string more = way_to_more_evidence(one, doubt);
  const std::string only_more = "To settle it, " + more;
  if (doubt == Doubt::few_rounds) return {"there are too few rounds", only_more};
  if (doubt == Doubt::thin_tail) {
    return {fmt::format("a {} needs {} samples a side", name_of(comparison.statistic),
                        format_count(samples_for_a_tail(comparison.statistic))),
            "Choose a lower --statistic, or " + more};
  }
  if (doubt == Doubt::noisy_rounds) return {"the times vary too much", only_more};
  if (doubt == Doubt::processes_differ) {
    const char* parts = one.kind == CaseKind::compare ? "runs"
                        : one.kind == CaseKind::load  ? "blocks of requests"
                                                      : "processes";
    return {fmt::format("speeds differ between {}", parts), only_more};
  }
  if (doubt == Doubt::busy_host) return {"the machine was busy", "Use a quieter one, or " + more};
  if (doubt == Doubt::near_threshold) {
    return {fmt::format("the difference is close to the threshold of {:g}%",
                        100 * comparison.threshold),
            "Choose another --threshold, or " + more};
  }
  if (doubt == Doubt::means_disagree)
    return {"the medians are the same, but the means are not", "Judge with --statistic mean"};
  if (comparison.withheld) return {*comparison.withheld, "The note on it says what to do"};
  return doubt == Doubt::withheld ? words_for_withheld(one) : DoubtWords{doubt.word(), ""};
}

/// These inconclusive verdicts have one cause and one cure.
class SharedDoubt {
 public:
  explicit SharedDoubt(DoubtWords words) : words_(std::move(words)) {}

  [[nodiscard]] const DoubtWords& words() const { return words_; }

  void add(const std::string& subject, const Comparison& comparison) {
    std::vector<std::string>& metrics = metrics_[subject];
    if (metrics.empty()) subjects_.push_back(subject);
    metrics.push_back(comparison.metric);
    if (comparison.time_to_settle) waits_.push_back(*comparison.time_to_settle);
  }

  [[nodiscard]] std::string text() const {
    constexpr std::size_t most_named = 3;
    std::vector<std::string> named;
    for (const std::string& subject : subjects_) {
      if (named.size() == most_named) break;
      const std::vector<std::string>& metrics = metrics_.at(subject);
      const bool plain = metrics.size() == 1 && metrics[0] == "latency";
      named.push_back(plain ? subject : fmt::format("{} ({})", subject, join(metrics, ", ")));
    }
    const std::size_t others = subjects_.size() - named.size();
    return fmt::format("Inconclusive for {}{}: {}.{}", join(named, ", "),
                       others > 0 ? fmt::format(" and {} more", others) : "", words_.cause,
                       words_.cure.empty() ? "" : " " + words_.cure + outlook() + ".");
  }

 private:
  [[nodiscard]] std::string outlook() const {
    if (waits_.empty()) return {};
    const auto in_words = [](Seconds wait) {
      return wait > Seconds{3600} ? "over an hour"
                                  : fmt::format("about {:.0f} s", std::ceil(wait.count()));
    };
    const std::string least = in_words(std::ranges::min(waits_));
    const std::string most = in_words(std::ranges::max(waits_));
    return fmt::format("; it needs {} of measuring",
                       least == most ? most : fmt::format("from {} to {}", least, most));
  }

  DoubtWords words_;
  std::vector<std::string> subjects_;
  std::map<std::string, std::vector<std::string>> metrics_;  ///< Each subject has its own.
  std::vector<Seconds> waits_;
};

}  // namespace

std::vector<std::string> explain_doubts(std::span<const CaseResult* const> cases) {
  std::vector<SharedDoubt> doubts;
  for (const CaseResult* one : cases) {
    for (const Comparison& comparison : one->comparisons) {
      if (comparison.verdict != Verdict::inconclusive || !comparison.doubt) continue;
      const DoubtWords words = words_for_doubt(*one, comparison);
      auto shared = std::ranges::find(doubts, words, &SharedDoubt::words);
      if (shared == doubts.end()) shared = doubts.emplace(shared, words);
      std::string subject = comparison.contender;
      if (cases.size() > 1)
        subject = one->contenders.size() > 2 ? one->name + " " + comparison.contender : one->name;
      shared->add(subject, comparison);
    }
  }
  std::vector<std::string> texts;
  texts.reserve(doubts.size());
  for (const SharedDoubt& shared : doubts) texts.push_back(shared.text());
  return texts;
}

std::vector<std::string> explain_doubts(std::span<const CaseResult> cases) {
  std::vector<const CaseResult*> pointers;
  for (const CaseResult& one : cases) pointers.push_back(&one);
  return explain_doubts(pointers);
}

}  // namespace infermeter
