#include "cli/ranks.hpp"

#include <future>

#include "base/error.hpp"
#include "cli/console.hpp"
#include "cluster/mpi_cluster.hpp"
#include "report/render/terminal_text.hpp"
#include "sys/interrupt.hpp"

namespace infermeter {
namespace {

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
