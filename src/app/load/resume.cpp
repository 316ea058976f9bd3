#include "app/load/resume.hpp"

#include <algorithm>
#include <filesystem>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "formats/result_file.hpp"
#include "sys/files.hpp"

namespace infermeter {

namespace fs = std::filesystem;

JobDigest::JobDigest(const load::Workload& workload, const std::optional<std::string>& body)
    : workload_(workload), after_prompts_('\n' + body.value_or("") + '\n') {
  const LoadPlan& plan = workload.plan();
  before_prompts_ = fmt::format("{} {} {} {} {}\n", plan.api, plan.requests.value_or(0),
                                plan.duration.value_or(Seconds{}).count(), name_of(plan.arrivals),
                                plan.unique_prompts);
  // The blocks of a search are saved with their misses, which other limits would change.
  for (const auto& [metric, limit] : plan.objectives) {
    if (plan.find_capacity)
      after_prompts_ += fmt::format("{} {} {}\n", metric, limit.count(), plan.attainment);
  }
  for (const LoadCase& one : plan.cases) after_prompts_ += one.name + '\n';
  for (std::size_t i = 0; i < workload.endpoints().size(); ++i) {
    const Params details = workload.endpoints()[i].describe();
    // A server that we start has another port each time.
    const auto launch = plan.launches.find(i);
    const std::string server = launch == plan.launches.end()
                                   ? param(details, "url")
                                   : plan.launched_url + join(launch->second.words, " ");
    contenders_.push_back(plan.contenders[i].unmasked_name + server + param(details, "body"));
    for (const auto& [key, value] : plan.contenders[i].settings) contenders_.push_back(key + value);
  }
}

std::string JobDigest::requests() const {
  return before_prompts_ + workload_.digest() + after_prompts_;
}

std::string JobDigest::text(const Secrets& secrets) const {
  std::string whole = requests();
  for (const std::string& part : contenders_) whole += secrets.scrub(part);
  return sha256(whole);
}

bool JobDigest::matches(const std::string& stored, const Secrets& secrets) const {
  if (stored == text(secrets)) return true;
  return std::ranges::any_of(secrets.subsets_in(join(contenders_, "\n")), [&](const auto& masked) {
    std::string whole = requests();
    for (std::string part : contenders_) {
      for (const std::string& secret : masked) part = replace_all(part, secret, "***");
      whole += part;
    }
    return sha256(whole) == stored;
  });
}

std::string journal_path(const std::string& result_file) { return result_file + ".journal"; }

std::optional<Result> finished_result(const LoadPlan& plan, const JobDigest& digest,
                                      Observer& observer) {
  std::error_code ignored;
  if (!plan.resume || fs::exists(journal_path(plan.result_file), ignored) ||
      !fs::exists(plan.result_file, ignored))
    return std::nullopt;
  Result earlier = read_result(plan.result_file);
  if (!earlier.complete || !digest.matches(earlier.plan_digest.value_or(""), observer.secrets())) {
    reject("--resume: '{}' has no journal beside it, and is not this job's finished result",
           plan.result_file);
  }
  observer.notice(plan.result_file + " is complete, so there is nothing to resume");
  return earlier;
}

Json earlier_preparation(const LoadPlan& plan, const JobDigest& digest, const Secrets& secrets) {
  const std::string path = journal_path(plan.result_file);
  std::error_code ignored;
  const std::string text =
      plan.resume && fs::exists(path, ignored) ? load::Journal::preparation_in(path) : "";
  if (text.empty() || !digest.matches(load::Journal::digest_in(path), secrets))
    return Json::object();
  Json known = parse_json(text, fmt::format("'{}' is damaged: its line P", path));
  if (!known.is_object())
    reject("'{}' is damaged; delete its line P, or run without --resume", path);
  return known;
}

Descriptor open_journal(load::LoadState& state, const JobDigest& digest,
                        std::span<const std::string> models, Observer& observer) {
  const std::string path = journal_path(state.plan.result_file);
  Descriptor claim = load::Journal::claim(path);
  std::error_code error;
  // A journal that was cut off before its heading holds nothing.
  const bool exists = fs::file_size(path, error) > 0 && !error;
  if (exists && state.plan.resume) {
    if (!digest.matches(load::Journal::digest_in(path), observer.secrets())) {
      reject(
          "--resume: '{}' is of a run with other URLs, fields, prompts, counts or names; repeat "
          "that run's command",
          path);
    }
    const std::int64_t retried = state.resume(path, models);
    observer.notice("resuming from " + path);
    if (retried > 0)
      observer.notice(
          fmt::format("{} requests that failed when a server went away are sent again", retried));
    return claim;
  }
  if (state.plan.resume)
    observer.notice("there is no journal to resume from, so the run starts from the beginning");
  if (exists) {
    fs::rename(path, path + ".old", error);
    if (error) reject("cannot keep the earlier journal as '{}.old': {}", path, error.message());
    claim = load::Journal::claim(path);
    observer.notice(
        fmt::format("starting afresh without --resume; the earlier journal is now {}.old", path));
  }
  state.journal = std::make_unique<load::Journal>(path, digest.text(observer.secrets()));
  return claim;
}

bool has_work_left(std::span<const CaseResult> cases, const LoadPlan& plan) {
  const auto went_away = [](const ContenderResult& row) {
    const auto failures = row.requests.value_or(Requests{}).failures;
    return failures.empty() || std::ranges::any_of(failures, [](const FailureCount& failure) {
             return load::Reply{failure.cause}.suggests_death();
           });
  };
  bool learned = false;
  bool cut_short = false;
  for (const CaseResult& one : cases) {
    const bool time_left = !plan.time_limit() || one.measuring_time < *plan.time_limit();
    for (const ContenderResult& row : one.contenders) {
      learned = learned || (row.requests && row.requests->ok > 0);
      cut_short = cut_short || row.status == Status::interrupted ||
                  (row.status == Status::failed && time_left && went_away(row));
    }
  }
  return learned && cut_short;
}

}  // namespace infermeter
