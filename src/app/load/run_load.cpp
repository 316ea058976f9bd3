#include <algorithm>
#include <condition_variable>
#include <random>
#include <thread>

#include "app/environment.hpp"
#include "app/load/launched_servers.hpp"
#include "app/load/resume.hpp"
#include "app/plan.hpp"
#include "app/run/user_rule.hpp"
#include "device/telemetry.hpp"
#include "formats/archive.hpp"
#include "load/ranks/ranks.hpp"
#include "load/request_stats.hpp"
#include "load/schedule/case_runner.hpp"
#include "plan/launch.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

/// Until it is stopped, flushes the journal, shows the progress, and now and then saves `so_far()`.
void report_progress(const std::stop_token& stop, const load::LoadContext& context,
                     Observer& observer, const std::function<Result()>& so_far) {
  using namespace std::chrono_literals;
  const LoadPlan& plan = context.plan;
  load::LoadState& state = context.state;
  std::mutex unshared;
  std::condition_variable_any never;
  std::unique_lock waiting(unshared);
  auto save_due = std::chrono::steady_clock::now() + 1s;
  while (!never.wait_for(waiting, stop, 100ms, [&] { return stop.stop_requested(); })) {
    std::unique_lock lock(state.mutex);
    state.journal->flush();
    const auto current = std::ranges::find(state.cases, false, &load::CaseStats::finished);
    if (current == state.cases.end()) return;
    Requests total;
    std::int64_t done = 0;
    for (const load::RequestStats& contender : current->contenders) {
      done += contender.done;
      total.ok += contender.requests.ok;
      total.failed += contender.requests.failed;
      total.wall_time += contender.requests.wall_time;
    }
    const auto index = static_cast<std::size_t>(current - state.cases.begin());
    lock.unlock();

    const auto sent = static_cast<double>(done);
    const auto requests = plan.find_capacity ? std::nullopt : context.requests(index);
    const double share = std::max(requests ? sent / static_cast<double>(*requests) /
                                                 static_cast<double>(plan.contenders.size())
                                           : 0,
                                  plan.time_limit() ? total.wall_time / *plan.time_limit() : 0);
    observer.progress(
        fmt::format("{}: {} ok, {} failed", plan.cases[index].name, total.ok, total.failed),
        (static_cast<double>(index) + share) / static_cast<double>(plan.cases.size()));
    if (const auto now = std::chrono::steady_clock::now();
        now >= save_due && (total.ok > 0 || index > 0)) {
      observer.checkpoint(so_far);
      save_due = now + 15s;  // the journal covers the time between
    }
  }
}

constexpr const char* other_job = "another version, other URLs, fields, prompts or counts";

class LoadJob {
 public:
  LoadJob(const LoadPlan& plan, Observer& observer)
      : plan_(plan),
        observer_(observer),
        client_(load::make_http_client({plan.timeout, plan.reply_limit, plan.ca_file})),
        header_(begin_result(false)) {
    if (plan.measures_energy && !gpu_energy(0))
      reject_at({"--energy"},
                "energy is read from an NVIDIA GPU, from Volta on, and this machine has none");
    std::optional<std::string> body;
    if (!plan.body_file.empty()) {
      observer.reads(plan.body_file);
      body = blaming({"--body"}, [&] {
        const MappedFile file(plan.body_file, "the body");
        require_size(plan.body_file, file.bytes(), limits::body_file_bytes);
        return std::string(file.bytes());
      });
      observer.secrets().scan_members(*body);
    }
    make_endpoints(body);
    workload_ =
        load::make_workload(plan_, endpoints_,
                            {[&observer](const std::string& path) { observer.reads(path); },
                             [&observer](const std::string& text) { observer.notice(text); }});
    for (std::size_t i = 0; i < plan_.cases.size(); ++i) {
      if (const auto speed = plan_.cases[i].speed) plan_.cases[i].rate = average_rate(i, *speed);
    }
    for (const std::string& rule : {plan.judging.agree, plan.truth_rule}) {
      if (const auto file = file_of_rule(rule)) observer.reads(*file);
    }
    if (!plan.image_folder.empty()) require_writable(plan.image_folder + "/image");
    header_.order_seed = plan.order_seed;
    header_.plan_digest = digest_.emplace(*workload_, body).text(observer.secrets());
  }

  [[nodiscard]] std::string digest() const { return header_.plan_digest.value_or(""); }

  /// Returns once the leader has finished.
  void follow(Cluster& cluster) {
    cluster.require_same(version() + digest(), other_job);
    const Json shared = parse_trusted_json(cluster.confer({}));
    const std::vector<std::string> models = shared.at("models");
    for (std::size_t i = 0; i < endpoints_.size(); ++i) {
      if (!models.at(i).empty()) endpoints_[i].use_model(models[i]);
    }
    if (!shared.at("known").is_null()) workload_->adopt(shared.at("known"));
    load::follow_leader(cluster, *client_, *workload_);
  }

  Result run(Cluster* cluster) {
    if (cluster != nullptr && servers_)
      reject_at({"--launch"},
                "--launch is for one process; start the servers first, and give their URLs");
    if (cluster != nullptr) cluster->require_same(version() + digest(), other_job);
    std::optional<Result> finished = finished_result(plan_, *digest_, observer_);
    const load::AnswerRules rules{start_rule(plan_.judging.agree), start_rule(plan_.truth_rule)};
    std::random_device entropy;
    const std::uint64_t salt = std::uniform_int_distribution<std::uint64_t>()(entropy);
    const Json known = finished ? Json() : prepare(cluster, salt);
    std::vector<std::string> models;
    for (const load::Endpoint& endpoint : endpoints_) models.push_back(endpoint.discovered_model());
    std::unique_ptr<load::Client> leader;
    if (cluster != nullptr) {
      cluster->confer(
          {}, [&](auto& /*texts*/) { return to_text({{"models", models}, {"known", known}}); });
      leader = load::lead_ranks(*cluster, *client_, *workload_);
    }
    if (finished) return *finished;
    for (std::string& model : models) model = observer_.secrets().scrub(model);
    claim_ = open_journal(*state_, *digest_, models, observer_);
    state_->journal->add_models(models);
    if (!known.empty()) state_->journal->add_preparation(to_text(without_secrets(known)));
    load::Client& client = leader ? *leader : own_client();
    const load::LoadContext context{plan_,
                                    *workload_,
                                    client,
                                    *state_,
                                    observer_.secrets(),
                                    header_.environment.cpu.cores,
                                    salt,
                                    servers_ ? &*servers_ : nullptr,
                                    rules};
    bool complete = true;
    try {
      // It has a thread of its own, because a pause in the client's thread would read as latency.
      const std::jthread reporter(report_progress, std::cref(context), std::ref(observer_),
                                  [this] { return so_far(); });
      for (std::size_t i = 0; i < plan_.cases.size(); ++i) load::CaseRunner(context, i).run();
    } catch (const Interrupted&) {
      complete = false;
    }
    state_->journal->flush();
    Result result = so_far();
    result.complete = complete;
    for (const std::string& trouble : {state_->journal->failure(), state_->image_failure}) {
      if (!trouble.empty())
        result.cases[0].warnings.push_back({WarningCode::not_saved, trouble + "."});
    }
    return result;
  }

 private:
  void make_endpoints(const std::optional<std::string>& body) {
    const std::vector<std::uint16_t> ports =
        free_ports(plan_.launches.empty() ? 0 : plan_.contenders.size());
    for (std::size_t i = 0; i < plan_.contenders.size(); ++i) {
      ContenderPlan contender = plan_.contenders[i];
      const auto launch = plan_.launches.find(i);
      if (launch != plan_.launches.end()) {
        contender.target = fill_in(plan_.launched_url, {{"port", std::to_string(ports[i])}});
        for (const auto& [key, value] : launch->second.values) contender.settings.erase(key);
      }
      endpoints_.emplace_back(plan_, contender, body, observer_.secrets(),
                              launch != plan_.launches.end());
    }
    if (!plan_.launches.empty()) servers_.emplace(plan_, endpoints_, ports, *client_, observer_);
  }

  [[nodiscard]] load::Client& own_client() { return servers_ ? *servers_ : *client_; }

  [[nodiscard]] UserRule start_rule(const std::string& rule) const {
    WorkerPlan worker;
    worker.python = plan_.python;
    worker.judging.agree = rule;
    return start_user_rule(worker, [](const std::string& /*printed*/) {}, [] {});
  }

  [[nodiscard]] double average_rate(std::size_t case_index, double speed) const {
    const std::int64_t count = plan_.requests.value_or(workload_->size(case_index).value_or(1));
    const Seconds length = std::max(workload_->arrival(count) / speed, Seconds{1e-3});
    return std::clamp(static_cast<double>(count) / length.count(), limits::lowest_rate,
                      limits::highest_rate);
  }

  /// Asks the servers what the workload needs to know, makes the state, and returns the answers.
  Json prepare(const Cluster* cluster, std::uint64_t salt) {
    std::vector<ContenderResult> rows = introduce_contenders(cluster);
    Json known = earlier_preparation(plan_, *digest_, observer_.secrets());
    observer_.progress("preparing the requests", std::nullopt);
    workload_->prepare(known, {own_client(), rows, salt});
    workload_->adopt(known);
    state_.emplace(plan_, rows);
    for (std::size_t point = 0; point < plan_.cases.size(); ++point) {
      for (std::size_t i = 0; i < rows.size(); ++i)
        workload_->describe(point, i, state_->cases[point].contenders[i].row);
    }
    return known;
  }

  [[nodiscard]] Json without_secrets(Json value) const {
    if (value.is_string()) return observer_.secrets().scrub(value);
    if (!value.is_structured()) return value;
    for (Json& item : value) item = without_secrets(std::move(item));
    return value;
  }

  std::vector<ContenderResult> introduce_contenders(const Cluster* cluster) {
    std::vector<ContenderResult> rows;
    for (const ContenderPlan& own : plan_.contenders)
      rows.push_back({own.name, plan_.api, own.target, own.settings, "server"});
    if (servers_) servers_->start_all(rows);
    for (std::size_t i = 0; i < endpoints_.size(); ++i) {
      ContenderResult& row = rows[i];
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
        if (endpoints_[i].needs_model() && row.status != Status::failed) {
          const std::vector<std::string> models = endpoints_[i].discover_model(own_client());
          observer_.notice(fmt::format(
              "{}: using the model '{}'{}", row.name, models[0],
              models.size() > 1
                  ? fmt::format(", the first of {}; --model picks another", models.size())
                  : ""));
        }
      } catch (const Error& error) {
        row.set_failed(error);
      }
      row.details = endpoints_[i].describe();
      if (plan_.launches.contains(i))
        (*row.details)["launch"] = join(plan_.launches.at(i).words, " ");
      if (cluster != nullptr) (*row.details)["ranks"] = std::int64_t{cluster->size()};
    }
    return rows;
  }

  /// Copies the statistics under the lock and works on the copy, so that the client hardly waits.
  Result so_far() {
    Result result = header_;
    for (std::size_t i = 0; i < plan_.cases.size(); ++i) {
      std::unique_lock lock(state_->mutex);
      const load::CaseStats stats = state_->cases[i];
      lock.unlock();
      const auto distinct = workload_->never_repeats() ? std::nullopt : workload_->size(i);
      result.cases.push_back(load::case_result(plan_, plan_.cases[i], stats, distinct));
    }
    std::ranges::copy(warnings_, std::back_inserter(result.cases[0].warnings));
    return result;
  }

  LoadPlan plan_;  ///< It gains the rates of a trace.
  Observer& observer_;
  std::unique_ptr<load::Client> client_;
  Result header_;
  std::vector<load::Endpoint> endpoints_;
  std::optional<LaunchedServers> servers_;
  std::unique_ptr<load::Workload> workload_;
  std::optional<JobDigest> digest_;
  Descriptor claim_;  ///< It outlives the journal, which is written to the last.
  std::optional<load::LoadState> state_;
  std::vector<Warning> warnings_;  ///< These hold for the whole run, and go with its first case.
};

}  // namespace

std::string check_load(const LoadPlan& plan, Observer& observer) {
  return LoadJob(plan, observer).digest();
}

Result run_load(const LoadPlan& plan, Observer& observer, Cluster* cluster) {
  LoadJob job(plan, observer);
  if (cluster == nullptr || cluster->leads()) return job.run(cluster);
  job.follow(*cluster);
  return {.complete = true};
}

}  // namespace infermeter
