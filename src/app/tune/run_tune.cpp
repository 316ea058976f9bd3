#include "app/plan.hpp"
#include "app/tune/keep_folder.hpp"
#include "app/tune/model_bench.hpp"
#include "app/tune/search.hpp"

namespace infermeter {
namespace {

/// The result is not lost for the sake of these files, so a failure is a warning in it.
void keep_choice(const TunePlan& plan, const tune::Entry& chosen, tune::ModelTuneBench& bench,
                 Observer& observer, CaseResult& result) {
  try {
    result.tuning->kept =
        tune::fill_keep_folder(plan, chosen, result.contenders.back(),
                               bench.file_to_ship(chosen.setup.settings), observer.secrets());
  } catch (const Error& error) {
    warn(result, WarningCode::not_saved, "nothing was kept: {}", error.what());
  } catch (const Interrupted&) {
    warn(result, WarningCode::not_saved, "nothing was kept: it was interrupted.");
  }
}

}  // namespace

std::string check_tune(const TunePlan& plan, Observer& observer) {
  tune::require_keep_folder(plan.keep_folder);
  return check_models(plan, observer);
}

Result run_tune(const TunePlan& plan, Observer& observer) {
  tune::require_keep_folder(plan.keep_folder);
  tune::ModelTuneBench bench(plan, observer);
  const auto with_case = [&](CaseResult one, bool complete) {
    Result result = bench.header();
    result.complete = complete;
    one.name = "default";
    if (one.tuning && one.tuning->winner) one.tuning->unseen_rows = bench.has_unseen_rows();
    result.cases = {std::move(one)};
    return result;
  };
  CaseResult baseline = bench.measure_baseline();
  if (baseline.contenders[0].status != Status::ok) return with_case(std::move(baseline), true);

  const tune::Circumstances here = bench.circumstances();
  if (!here.has_real_inputs) {
    observer.notice(
        "answers are checked on generated inputs, which say little about a narrow type; give real "
        "ones with --data or --input");
  }
  tune::Search search(plan, tune::list_setups(plan, here), std::move(baseline), here.on_gpu, bench);
  bench.on_save = [&] { observer.checkpoint([&] { return with_case(search.result(), false); }); };
  try {
    search.run();
  } catch (const Interrupted&) {
    return with_case(search.result(), false);
  }
  CaseResult result = search.result();
  if (const tune::Entry* chosen = search.choice(); chosen != nullptr && !plan.keep_folder.empty())
    keep_choice(plan, *chosen, bench, observer, result);
  result.tuning->time = bench.spent();
  return with_case(std::move(result), true);
}

}  // namespace infermeter
