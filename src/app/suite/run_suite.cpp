#include "app/suite/run_suite.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "app/environment.hpp"
#include "app/load/resume.hpp"
#include "app/suite/installed_runtimes.hpp"
#include "base/error.hpp"
#include "judge/gates.hpp"

namespace infermeter {
namespace {

std::string name_in_suite(const SuiteEntry& entry, const std::string& case_name) {
  return case_name == "default" ? entry.name : entry.name + ": " + case_name;
}

/// Failed rows are tried again, since whoever resumes may have mended their cause.
bool is_finished(const CaseResult& result) {
  return !result.contenders.empty() &&
         std::ranges::all_of(result.contenders, [](auto& row) { return row.status == Status::ok; });
}

void absorb(Environment& whole, const Environment& part) {
  if (!part.gpus.empty()) whole.gpus = part.gpus;
  for (const auto& [runtime, version] : part.runtimes) note_runtime(whole, runtime, version);
  for (const auto& [file, digest] : part.models) whole.models[file] = digest;
}

/// A result of the first release has no digest of the runtimes, but lists their versions.
bool lists_the_same_versions(const Environment& earlier, const InstalledRuntimes& now) {
  return std::ranges::all_of(earlier.runtimes, [&](const auto& listed) {
    return !now.uses(listed.first) ||
           std::ranges::any_of(split(listed.second, ','),
                               [&](auto& version) { return now.has(listed.first, version); });
  });
}

/// Leaves out the versions that `replaced` used and `kept` does not, and what came with them.
Environment without_old_versions(Environment earlier, const InstalledRuntimes& replaced,
                                 const InstalledRuntimes& kept) {
  for (const auto& [runtime, list] : std::exchange(earlier.runtimes, {})) {
    // `torch.cuda` belongs to `torch`.
    const std::string owner = runtime.substr(0, runtime.find('.'));
    for (const std::string& version : split(list, ',')) {
      if (!replaced.uses(owner) || (owner == runtime ? kept.has(owner, version) : kept.uses(owner)))
        note_runtime(earlier, runtime, version);
    }
  }
  return earlier;
}

Result failed_result(const Outline& outline, const Error& error) {
  Result result{.complete = true};
  for (const std::string& name : outline.cases) {
    CaseResult& one = result.cases.emplace_back(CaseResult{name, {}, outline.kind});
    for (const ContenderPlan& contender : outline.contenders)
      one.contenders.push_back({contender.name, "", contender.target, contender.settings, "",
                                Status::failed, error.what(), error.cause()});
  }
  return result;
}

/// Stands between an entry and the suite's own observer, so that a part is saved as the whole.
class SuiteRun final : public Observer {
 public:
  SuiteRun(std::span<const SuiteEntry> entries, Observer& observer)
      : entries_(entries), observer_(observer), header_(begin_result(false)) {
    for (const SuiteEntry& entry : entries) installed_.push_back(installed_runtimes(entry.plan));
  }

  void resume_from(const Result& earlier) {
    InstalledRuntimes kept;
    InstalledRuntimes replaced;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const std::string& digest = entries_[i].digest;
      const std::optional<InstalledRuntimes>& now = installed_[i];
      bool outdated = false;
      for (const CaseResult& one : earlier.cases) {
        if (!is_finished(one) || !one.plan_digest.value_or("").starts_with(digest)) continue;
        // Where a runtime is missing today, nothing could take the place of the earlier rows.
        const bool current =
            !now || one.plan_digest == digest_of(i) ||
            (one.plan_digest == digest && lists_the_same_versions(earlier.environment, *now));
        if (current) cases_[one.name] = one;
        if (now)
          (current ? kept : replaced).versions.insert(now->versions.begin(), now->versions.end());
        outdated = outdated || !current;
      }
      if (outdated) {
        observer_.notice(fmt::format(
            "{} is measured again, since a runtime's version, the device or the number of cores "
            "has changed",
            entries_[i].name));
      }
    }
    if (!cases_.empty())
      absorb(header_.environment, without_old_versions(earlier.environment, replaced, kept));
    observer_.notice(fmt::format("resuming: {} finished cases are kept", cases_.size()));
  }

  Result run() {
    for (; current_ < entries_.size(); ++current_) {
      if (!run_entry(entries_[current_])) return whole(header_, cases_);
      observer_.checkpoint([&] { return whole(header_, cases_); });
    }
    header_.complete = true;
    return whole(header_, cases_);
  }

  void progress(const std::string& activity, std::optional<double> done) override {
    observer_.progress(
        entries_[current_].name + ": " + activity,
        (static_cast<double>(current_) + done.value_or(0)) / static_cast<double>(entries_.size()));
  }
  void tick() override { observer_.tick(); }
  void notice(const std::string& text) override {
    observer_.notice(entries_[current_].name + ": " + text);
  }
  void model_printed(const std::string& text) override { observer_.model_printed(text); }
  void reads(const std::string& path) override { observer_.reads(path); }
  Secrets& secrets() override { return observer_.secrets(); }
  void checkpoint(const std::function<Result()>& so_far) override {
    observer_.checkpoint([&] {
      Result header = header_;
      Cases cases = cases_;
      add_part(so_far(), header, cases);
      return whole(std::move(header), cases);
    });
  }

 private:
  using Cases = std::map<std::string, CaseResult>;

  [[nodiscard]] std::string digest_of(std::size_t entry) const {
    const auto& runtimes = installed_[entry];
    return entries_[entry].digest + (runtimes ? "-" + runtimes->digest : "");
  }

  /// Returns false if it was interrupted.
  bool run_entry(const SuiteEntry& entry) {
    Plan plan = entry.plan;
    Outline left = entry.outline;
    std::erase_if(left.cases, [&](const std::string& name) {
      const auto kept = cases_.find(name_in_suite(entry, name));
      if (kept == cases_.end()) return false;
      apply_gates(kept->second, judging_of(plan));
      if (auto* models = std::get_if<RunPlan>(&plan)) models->finished.insert(name);
      if (auto* ops = std::get_if<OpsPlan>(&plan)) ops->finished.insert(name);
      return true;  // `load` passes over its own cases, by its journal.
    });
    if (left.cases.empty()) return true;
    Result part;
    try {
      part = run_plan(std::move(plan), *this);
    } catch (const Error& error) {
      part = failed_result(left, error);
    } catch (const Interrupted&) {
      return false;
    }
    const bool complete = part.complete;
    add_part(std::move(part), header_, cases_);
    return complete;
  }

  void add_part(Result part, Result& header, Cases& cases) const {
    const SuiteEntry& entry = entries_[current_];
    absorb(header.environment, part.environment);
    if (!header.order_seed) header.order_seed = part.order_seed;
    for (CaseResult& one : part.cases) {
      one.name = name_in_suite(entry, one.name);
      one.entry = entry.name;
      one.plan_digest = digest_of(current_);
      CaseResult& slot = cases[one.name];
      if (!is_finished(slot)) slot = std::move(one);
    }
  }

  [[nodiscard]] Result whole(Result header, const Cases& cases) const {
    for (const SuiteEntry& entry : entries_) {
      for (const std::string& name : entry.outline.cases) {
        if (const auto found = cases.find(name_in_suite(entry, name)); found != cases.end())
          header.cases.push_back(found->second);
      }
    }
    return header;
  }

  std::span<const SuiteEntry> entries_;
  std::vector<std::optional<InstalledRuntimes>> installed_;
  Observer& observer_;
  Result header_;
  Cases cases_;
  std::size_t current_ = 0;
};

}  // namespace

void place_journals(std::span<SuiteEntry> entries, const std::string& result_file, bool resume) {
  for (SuiteEntry& entry : entries) {
    auto* plan = std::get_if<LoadPlan>(&entry.plan);
    if (plan == nullptr) continue;
    plan->result_file = result_file + "." + entry.digest.substr(0, 8);
    plan->resume = resume;
  }
}

Result run_suite(std::span<const SuiteEntry> entries, const Result* earlier, Observer& observer) {
  SuiteRun suite(entries, observer);
  if (earlier != nullptr) suite.resume_from(*earlier);
  return suite.run();
}

std::vector<std::string> finish_loads(std::span<const SuiteEntry> entries, const Result& result,
                                      bool saved) {
  std::vector<std::string> faults;
  for (const SuiteEntry& entry : entries) {
    const auto* plan = std::get_if<LoadPlan>(&entry.plan);
    if (plan == nullptr) continue;
    std::vector<CaseResult> cases;
    std::ranges::copy_if(result.cases, std::back_inserter(cases),
                         [&](auto& one) { return one.plan_digest == entry.digest; });
    if (std::error_code ignored; saved && result.complete && !has_work_left(cases, *plan))
      std::filesystem::remove(journal_path(plan->result_file), ignored);
    std::ranges::move(check_error_rates(cases, plan->max_error_rate), std::back_inserter(faults));
  }
  return faults;
}

}  // namespace infermeter
