#include "cli/job.hpp"

#include <algorithm>
#include <future>
#include <set>

#include "app/saver.hpp"
#include "base/error.hpp"
#include "base/secrets.hpp"
#include "cli/console.hpp"
#include "cluster/mpi_cluster.hpp"
#include "formats/result_file.hpp"
#include "report/gate_summary.hpp"
#include "report/render/terminal.hpp"
#include "report/render/terminal_text.hpp"
#include "sys/interrupt.hpp"

namespace infermeter {
namespace {

class CommandObserver final : public Observer {
 public:
  explicit CommandObserver(const Arguments& arguments)
      : arguments_(arguments),
        saver_(arguments.all("--output"), arguments.command_line.at(1)),
        bar_(!arguments.has("--quiet")) {
    secrets() = Secrets(arguments.command_line);
  }

  void progress(const std::string& activity, std::optional<double> done) override {
    bar_.update(secrets().scrub(activity), done);
  }
  void tick() override { bar_.refresh(); }
  void notice(const std::string& text) override {
    if (!arguments_.has("--quiet")) say(wrap("note: ", secrets().scrub(text), output_width()));
  }
  void model_printed(const std::string& text) override {
    if (arguments_.has("--verbose")) say(secrets().scrub(text));
  }
  void reads(const std::string& path) override { saver_.protect(path); }
  void checkpoint(const std::function<Result()>& so_far) override {
    saver_.save_if_due([&] { return publishable(so_far()); });
  }

  [[nodiscard]] Result publishable(Result result) {
    result.command = arguments_.command_line;
    return scrubbed(std::move(result), secrets());
  }
  [[nodiscard]] Saver& saver() { return saver_; }
  void say(std::string_view text) {
    bar_.clear();
    print_err(text);
  }

 private:
  const Arguments& arguments_;
  Saver saver_;
  ProgressBar bar_;
};

std::vector<const ContenderResult*> rows_of(const Result& result) {
  std::vector<const ContenderResult*> rows;
  for (const CaseResult& one : result.cases) {
    for (const ContenderResult& row : one.contenders) rows.push_back(&row);
  }
  return rows;
}

/// When bad input is all that happened, a message for each cause says more than a table would.
bool explain_bad_input(const std::vector<const ContenderResult*>& rows) {
  if (rows.empty() ||
      !std::ranges::all_of(rows, [](auto* row) { return row->cause == Cause::input; }))
    return false;
  std::set<std::string> messages;
  for (const ContenderResult* row : rows) messages.insert(row->error.value_or(""));
  const bool name_rows = messages.size() > 1;
  for (const ContenderResult* row : rows) {
    if (messages.erase(row->error.value_or("")) == 0) continue;
    print_errors({(name_rows ? row->name + ": " : "") + row->error.value_or("")});
  }
  return true;
}

/// MPI waits for ever for ranks that were never started, so a long wait is explained.
std::unique_ptr<MpiCluster> join_ranks() {
  auto joining = std::async(std::launch::async, [] { return std::make_unique<MpiCluster>(); });
  if (joining.wait_for(std::chrono::seconds(20)) == std::future_status::timeout) {
    print_err(
        "note: MPI is still waiting for the other ranks. If this command was started alone, in a "
        "launcher's shell, stop it and set INFERMETER_MPI=off.\n");
  }
  return joining.get();
}

/// A follower's exit status is 0 whatever happens, so that the launcher passes on the leader's.
int follow(const Arguments& arguments, const Plan& plan, MpiCluster& cluster) {
  Observer observer;
  observer.secrets() = Secrets(arguments.command_line);
  try {
    if (!run_plan(plan, observer, &cluster).complete) throw Interrupted();
  } catch (const Interrupted&) {
    cluster.give_up("it was interrupted");
  } catch (const std::exception& error) {
    cluster.give_up(observer.secrets().scrub(error.what()));
  }
  return exit_status::measured;
}

int lead(const Arguments& arguments, const Plan& plan, const FinishHook& on_finish,
         MpiCluster& cluster) {
  int status = exit_status::interrupted;
  try {
    status = carry_out(
        arguments, [&](Observer& observer) { return run_plan(plan, observer, &cluster); },
        on_finish);
  } catch (const Interrupted&) {
    status = exit_status::interrupted;
  }
  if (status != exit_status::interrupted) return status;
  const std::string trouble = cluster.trouble();
  cluster.give_up("it was interrupted");
  print_err(fmt::format("error: {}. The cases that had finished are kept.\n",
                        trouble.empty()
                            ? "the job was stopped, as the launcher does when a rank dies"
                            : printable(trouble)));
  return trouble.empty() ? status : exit_status::not_measured;
}

}  // namespace

void print_errors(const std::vector<std::string>& messages, std::string_view label) {
  for (const std::string& message : messages)
    print_err(fmt::format("{}: {}\n", label, printable(message)));
}

bool report_gates(const Result& result) {
  const GateSummary gates(result);
  print_errors(gates.messages(Outcome::undecided), "gate undecided");
  print_errors(gates.messages(Outcome::fail), "gate failed");
  return !gates.with(Outcome::fail).empty();
}

int carry_out(const Arguments& arguments, const std::function<Result(Observer&)>& job,
              const FinishHook& on_finish) {
  catch_interrupts();
  CommandObserver observer(arguments);
  const Result result = observer.publishable([&] {
    try {
      return job(observer);
    } catch (const Error& error) {
      throw Error(error.cause(), observer.secrets().scrub(error.what()));
    }
  }());
  observer.say("");
  const auto rows = rows_of(result);
  if (explain_bad_input(rows)) return exit_status::bad_input;

  // A run that was stopped before it learned anything leaves an earlier result in place.
  const bool learned = std::ranges::any_of(rows, [](auto* row) {
    return !row->metrics.empty() || (row->capacity && !row->capacity->trials.empty());
  });
  const std::vector<std::string> unsaved =
      result.complete || learned ? observer.saver().save(result) : std::vector<std::string>{};
  print_out(render_screen(result, output_width(), output_is_terminal()));
  if (!arguments.has("--quiet")) print_err(render_warnings(result, output_width()));
  print_errors(unsaved);
  const std::vector<std::string> faults =
      on_finish ? on_finish(result, unsaved.empty() && (result.complete || learned))
                : std::vector<std::string>{};
  print_errors(faults);
  if (!result.complete) return exit_status::interrupted;

  const auto failed = std::ranges::count(rows, Status::failed, &ContenderResult::status);
  if (failed > 0)
    print_errors({fmt::format("{} of {} rows could not be measured", failed, rows.size())});
  if (report_gates(result)) return exit_status::gate_failed;
  return failed > 0 || !unsaved.empty() || !faults.empty() ? exit_status::not_measured
                                                           : exit_status::measured;
}

int carry_out(const Arguments& arguments, Plan plan, const FinishHook& on_finish) {
  const Outline outline = outline_of(plan);
  set_comparisons(judging_of(plan).gates, outline.comparisons());
  require_outputs_to_compare(judging_of(plan).gates, outline.checks_outputs());
  return carry_out(
      arguments, [&](Observer& observer) { return run_plan(plan, observer); }, on_finish);
}

int carry_out_together(Arguments arguments, Plan plan,
                       const std::function<FinishHook(Arguments&, Plan&)>& prepare) {
  const auto on_finish = [&] { return prepare ? prepare(arguments, plan) : FinishHook{}; };
  std::unique_ptr<MpiCluster> joined = may_have_other_ranks() ? join_ranks() : nullptr;
  if (joined == nullptr || joined->size() == 1) {
    joined.reset();
    const FinishHook last = on_finish();
    return carry_out(arguments, std::move(plan), last);
  }
  // Until here a signal ends the process, as nothing else can end a wait inside MPI's start.
  catch_interrupts();
  MpiCluster& cluster = *joined;
  // Each rank of `ops` makes its own comparisons, and those of `load` are shared.
  const int copies = std::holds_alternative<OpsPlan>(plan) ? cluster.size() : 1;
  set_comparisons(judging_of(plan).gates, outline_of(plan).comparisons() * copies);
  if (!cluster.leads()) return follow(arguments, plan, cluster);
  try {
    const FinishHook last = on_finish();
    return lead(arguments, plan, last, cluster);
  } catch (const std::exception&) {
    cluster.give_up("it could not go on");
    throw;
  }
}

}  // namespace infermeter
