#include "app/load/run_load.hpp"

#include <algorithm>
#include <condition_variable>
#include <filesystem>
#include <random>
#include <thread>

#include "app/environment.hpp"
#include "base/spelling.hpp"
#include "formats/archive.hpp"
#include "formats/prompts.hpp"
#include "formats/result_file.hpp"
#include "load/case_result.hpp"
#include "load/image_saver.hpp"
#include "load/journal/job_digest.hpp"
#include "load/ranks/follower.hpp"
#include "load/ranks/leader.hpp"
#include "load/schedule/case_runner.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> gather_prompts(const LoadPlan& plan, Observer& observer) {
  std::vector<std::string> prompts = plan.prompts.typed;
  if (!plan.prompts.file.empty()) {
    observer.reads(plan.prompts.file);
    Prompts read = read_prompts(plan.prompts);
    observer.notice(fmt::format("read {} prompts from {} as {}", read.texts.size(),
                                plan.prompts.file, read.encoding));
    for (const std::string& note : read.notes) observer.notice(note);
    std::ranges::move(read.texts, std::back_inserter(prompts));
  }
  for (std::string& prompt : prompts) prompt = load::escape_prompt(prompt);
  return prompts;
}

constexpr const char* other_job = "another version, other URLs, fields, prompts or counts";

class LoadJob {
 public:
  LoadJob(const LoadPlan& plan, Observer& observer)
      : plan_(plan),
        observer_(observer),
        prompts_(gather_prompts(plan, observer)),
        client_(load::make_http_client({plan.timeout, plan.reply_limit, plan.ca_file})),
        header_(begin_result(false)) {
    std::optional<std::string> body;
    if (!plan.body_file.empty()) {
      observer.reads(plan.body_file);
      const MappedFile file(plan.body_file, "the body");
      require_size(plan.body_file, file.bytes(), limits::body_file_bytes);
      body = file.bytes();
      observer.secrets().scan_members(*body);
    }
    for (const ContenderPlan& contender : plan.contenders)
      endpoints_.emplace_back(plan, contender, body, observer.secrets());
    if (!plan.image_folder.empty()) require_writable(plan.image_folder + "/image");
    header_.order_seed = plan.order_seed;
    header_.plan_digest = digest_.emplace(load::RequestSource{plan, endpoints_, prompts_}, body)
                              .text(observer.secrets());
  }

  [[nodiscard]] std::string digest() const { return header_.plan_digest.value_or(""); }

  /// Returns once the leader has finished.
  void follow(Cluster& cluster) {
    cluster.require_same(version() + digest(), other_job);
    const std::vector<std::string> models = Json::parse(cluster.confer({}));
    for (std::size_t i = 0; i < endpoints_.size(); ++i) {
      if (!models.at(i).empty()) endpoints_[i].use_model(models[i]);
    }
    load::follow_orders(cluster, *client_, {plan_, endpoints_, prompts_});
  }

  Result run(Cluster* cluster) {
    if (cluster != nullptr) cluster->require_same(version() + digest(), other_job);
    std::optional<Result> finished = already_finished();
    if (!finished) state_.emplace(plan_, introduce_contenders(cluster));
    std::vector<std::string> models;
    for (const load::Endpoint& contender : endpoints_)
      models.push_back(contender.discovered_model());
    std::unique_ptr<load::Client> leader;
    if (cluster != nullptr) {
      cluster->confer({}, [&](auto& /*texts*/) { return to_text(models); });
      leader = load::lead_ranks(*cluster, *client_, {plan_, endpoints_, prompts_});
    }
    if (finished) return *finished;
    for (std::string& model : models) model = observer_.secrets().scrub(model);
    open_journal(models);
    for (std::size_t i = 0; i < models.size(); ++i) {
      if (!models[i].empty()) state_->journal->add_model(i, models[i]);
    }
    std::random_device entropy;
    const load::LoadContext context{plan_,
                                    endpoints_,
                                    prompts_,
                                    leader ? *leader : *client_,
                                    *state_,
                                    observer_.secrets(),
                                    header_.environment.cpu.cores,
                                    [this](const auto& place, const auto& reply) {
                                      try {
                                        load::save_images(plan_, place, reply, observer_.secrets());
                                      } catch (const Error& error) {
                                        image_failure_ = error.what();
                                      }
                                    },
                                    std::uniform_int_distribution<std::uint64_t>()(entropy)};
    bool complete = true;
    try {
      const std::jthread reporter(
          [&](const std::stop_token& stop) { report_until(stop, context); });
      for (std::size_t i = 0; i < plan_.cases.size(); ++i) load::CaseRunner(context, i).run();
    } catch (const Interrupted&) {
      complete = false;
    }
    state_->journal->flush();
    Result result = so_far();
    result.complete = complete;
    for (const std::string& trouble : {state_->journal->failure(), image_failure_}) {
      if (!trouble.empty())
        result.cases[0].warnings.push_back({WarningCode::not_saved, trouble + "."});
    }
    return result;
  }

 private:
  std::optional<Result> already_finished() {
    std::error_code ignored;
    if (!plan_.resume || fs::exists(journal_path(plan_.result_file), ignored) ||
        !fs::exists(plan_.result_file, ignored))
      return std::nullopt;
    Result earlier = read_result(plan_.result_file);
    if (!earlier.complete ||
        !digest_->matches(earlier.plan_digest.value_or(""), observer_.secrets())) {
      reject("--resume: '{}' has no journal beside it, and is not this job's finished result",
             plan_.result_file);
    }
    observer_.notice(plan_.result_file + " is complete, so there is nothing to resume");
    return earlier;
  }

  std::vector<ContenderResult> introduce_contenders(const Cluster* cluster) {
    std::vector<ContenderResult> rows(endpoints_.size());
    for (std::size_t i = 0; i < endpoints_.size(); ++i) {
      ContenderResult& row = rows[i];
      row.name = plan_.contenders[i].name;
      row.target = plan_.contenders[i].target;
      row.settings = plan_.contenders[i].settings;
      row.backend = name_of(plan_.api);
      row.device = "server";
      if (const auto& proxy = endpoints_[i].route().proxy)
        observer_.notice(
            fmt::format("{} is reached through the proxy {}", row.name, proxy->origin()));
      if (const std::string& key = endpoints_[i].exposed_key(); !key.empty()) {
        const Warning warning{
            WarningCode::key_unencrypted,
            fmt::format("the key in {} goes to {} unencrypted. Use https://, or withhold it with "
                        "-H 'Authorization:'.",
                        key, endpoints_[i].route().url.authority())};
        // The table comes at the end, which is too late to be of use.
        if (std::ranges::count(warnings_, warning.message, &Warning::message) == 0)
          observer_.notice(warnings_.emplace_back(warning).message);
      }
      try {
        if (endpoints_[i].needs_model()) {
          const std::vector<std::string> models = endpoints_[i].discover_model(*client_);
          observer_.notice(fmt::format(
              "{}: using the model '{}'{}", row.name, models[0],
              models.size() > 1
                  ? fmt::format(", the first of {}; --model picks another", models.size())
                  : ""));
        }
      } catch (const Error& error) {
        row.status = Status::failed;
        row.error = error.what();
        row.cause = Cause::runtime;
      }
      row.details = endpoints_[i].describe();
      if (cluster != nullptr) (*row.details)["ranks"] = std::int64_t{cluster->size()};
    }
    return rows;
  }

  void open_journal(std::span<const std::string> models) {
    const std::string path = journal_path(plan_.result_file);
    claim_ = load::Journal::claim(path);
    std::error_code error;
    // One that was cut off before its heading holds nothing.
    const bool exists = fs::file_size(path, error) > 0 && !error;
    if (exists && plan_.resume) {
      if (!digest_->matches(load::Journal::digest_in(path), observer_.secrets())) {
        reject(
            "--resume: '{}' is of a run with other URLs, fields, prompts or counts; repeat that "
            "run's command",
            path);
      }
      const std::int64_t retried = state_->resume(path, models);
      observer_.notice("resuming from " + path);
      if (retried > 0)
        observer_.notice(
            fmt::format("{} requests that failed when a server went away are sent again", retried));
      return;
    }
    if (plan_.resume)
      observer_.notice("there is no journal to resume from, so the run starts from the beginning");
    if (exists) {
      fs::rename(path, path + ".old", error);
      if (error) reject("cannot keep the earlier journal as '{}.old': {}", path, error.message());
      claim_ = load::Journal::claim(path);
      observer_.notice(
          fmt::format("starting afresh without --resume; the earlier journal is now {}.old", path));
    }
    state_->journal = std::make_unique<load::Journal>(path, *header_.plan_digest);
  }

  /// Copies the tallies under the lock and works on the copy, so that the client hardly waits.
  Result so_far() {
    Result result = header_;
    for (std::size_t i = 0; i < plan_.cases.size(); ++i) {
      std::unique_lock lock(state_->mutex);
      const load::CaseStats stats = state_->cases[i];
      lock.unlock();
      result.cases.push_back(load::case_result(plan_, plan_.cases[i], stats, prompts_.size()));
    }
    std::ranges::copy(warnings_, std::back_inserter(result.cases[0].warnings));
    return result;
  }

  /// On a thread of its own, because a pause in the client's thread would read as latency.
  void report_until(const std::stop_token& stop, const load::LoadContext& context) {
    using namespace std::chrono_literals;
    std::mutex unshared;
    std::condition_variable_any never;
    std::unique_lock waiting(unshared);
    auto save_due = std::chrono::steady_clock::now() + 1s;
    while (!never.wait_for(waiting, stop, 100ms, [&] { return stop.stop_requested(); })) {
      std::unique_lock lock(state_->mutex);
      state_->journal->flush();
      const auto current = std::ranges::find(state_->cases, false, &load::CaseStats::finished);
      if (current == state_->cases.end()) return;
      Requests total;
      for (const load::RequestStats& contender : current->contenders) {
        total.ok += contender.requests.ok;
        total.failed += contender.requests.failed;
        total.wall_time += contender.requests.wall_time;
      }
      const auto index = static_cast<std::size_t>(current - state_->cases.begin());
      lock.unlock();

      const auto sent = static_cast<double>(total.ok + total.failed);
      const auto requests = context.requests();
      const double share = std::max(
          requests ? sent / static_cast<double>(*requests) / static_cast<double>(endpoints_.size())
                   : 0,
          plan_.time_limit() ? total.wall_time / *plan_.time_limit() : 0);
      observer_.progress(
          fmt::format("{}: {} ok, {} failed", plan_.cases[index].name, total.ok, total.failed),
          (static_cast<double>(index) + share) / static_cast<double>(plan_.cases.size()));
      if (const auto now = std::chrono::steady_clock::now();
          now >= save_due && (total.ok > 0 || index > 0)) {
        observer_.checkpoint([this] { return so_far(); });
        save_due = now + 15s;  // the journal covers the time between
      }
    }
  }

  const LoadPlan& plan_;
  Observer& observer_;
  std::vector<std::string> prompts_;
  std::unique_ptr<load::Client> client_;
  Result header_;
  std::vector<load::Endpoint> endpoints_;
  std::optional<load::JobDigest> digest_;
  Descriptor claim_;  ///< It outlives the journal, which is written to the last.
  std::optional<load::LoadState> state_;
  std::string image_failure_;
  std::vector<Warning> warnings_;  ///< These hold for the whole run, and go with its first case.
};

}  // namespace

std::string journal_path(const std::string& result_file) { return result_file + ".journal"; }

std::string check_load(const LoadPlan& plan, Observer& observer) {
  return LoadJob(plan, observer).digest();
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

Result run_load(const LoadPlan& plan, Observer& observer, Cluster* cluster) {
  LoadJob job(plan, observer);
  if (cluster == nullptr || cluster->leads()) return job.run(cluster);
  job.follow(*cluster);
  return {.complete = true};
}

}  // namespace infermeter
