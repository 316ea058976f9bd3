#include "measure/layer_pass.hpp"

#include <algorithm>

#include "judge/layers/error_jump.hpp"
#include "judge/layers/matching.hpp"
#include "model/agreement_text.hpp"
#include "model/lookups.hpp"

namespace infermeter {
namespace {

constexpr Seconds layer_timing_budget{1.5};
constexpr double least_layer_calls = 3;
constexpr double most_layer_calls = 60;

/// One worker, with the case bound at one of the user's rows.
class LayerInspection {
 public:
  LayerInspection(Bench& bench, std::size_t case_index, std::size_t contender, std::int64_t row,
                  const Schedule& schedule)
      : worker_(bench.start(contender)), limit_{schedule.load_timeout, "--load-timeout"} {
    worker_->await_start(limit_);
    if (worker_->load(limit_).borrows_outputs) fail(Cause::runtime, "a kernel has none");
    Assignment assignment = bench.assign(case_index, contender);
    std::vector<Tensor>& inputs = assignment.workload.inputs;
    for (std::size_t i = 0; assignment.inputs && i < inputs.size(); ++i) {
      const InputRecipe& recipe = assignment.inputs->recipes[i];
      if (recipe.has_rows)
        inputs[i] = make_input(recipe, assignment.inputs->seed, row - (row % assignment.items));
    }
    inputs_ = inputs;
    worker_->bind(std::move(assignment.workload), limit_);
    std::ignore = worker_->first_call(limit_);
  }

  [[nodiscard]] std::vector<Layer> time_layers(Seconds call) {
    const double calls = std::clamp(layer_timing_budget / std::max(call, Seconds{1e-9}),
                                    least_layer_calls, most_layer_calls);
    std::vector<Layer> layers =
        worker_->inspect_layers({inputs_, static_cast<std::int64_t>(calls)}, limit_).layers;
    account_for_call(layers, call);
    return layers;
  }

  [[nodiscard]] std::vector<LayerOutput> read_outputs(std::optional<std::string> only = {}) {
    return worker_->inspect_layers({inputs_, 0, std::move(only)}, limit_).outputs;
  }

 private:
  std::unique_ptr<Worker> worker_;
  Limit limit_;
  std::vector<Tensor> inputs_;
};

/// Returns the place among the checked rows of the one at which some contender is most wrong.
std::int64_t row_to_inspect(const CaseResult& result, const RuleContext& context) {
  for (const Comparison& comparison : result.comparisons) {
    if (!outputs_differ(comparison) || !comparison.outputs->worst_rows) continue;
    const std::optional<std::int64_t> row = comparison.outputs->worst_rows->front().row;
    if (!row) continue;
    const auto moved = std::ranges::find(context.origins, *row);
    return moved == context.origins.end() ? *row : moved - context.origins.begin();
  }
  return 0;
}

void check_sum_of_layers(const ContenderResult& row, std::span<const Layer> layers, Seconds call,
                         CaseResult& result) {
  // A profiler adds some microseconds to each layer, and a quiet machine drifts less than this.
  constexpr Seconds cost_of_a_layer{20e-6};
  constexpr double drift = 1.25;
  Seconds sum{};
  for (const Layer& layer : layers) sum += layer.time;
  if (sum <= (drift * call) + (cost_of_a_layer * layers.size())) return;
  warn(result, WarningCode::layers_inflated,
       "the layers of {} sum to {}, but a call took {}, so their times are rough. They are taken "
       "after the verdict and not in turns; use a quiet machine.",
       row.name, format_duration(sum), format_duration(call));
}

void trace_errors(LayerInspection& inspection, std::span<const LayerOutput> baseline_outputs,
                  bool is_narrow, Comparison& comparison) {
  const std::vector<LayerOutput> own = inspection.read_outputs();
  const ErrorTrail trail(baseline_outputs, own);
  comparison.layers->errors = trail.errors();
  if (!outputs_differ(comparison)) return;
  comparison.layers->jump =
      trail.first_jump(comparison.outputs->tolerance, is_narrow,
                       [&](const std::string& key) { return inspection.read_outputs(key); });
}

}  // namespace

void add_layers(CaseResult& result, std::size_t case_index, const Schedule& schedule,
                Bench& bench) {
  const std::int64_t first_row = row_to_inspect(result, bench.rule_context(case_index));
  const ContenderResult* baseline = nullptr;
  std::vector<LayerOutput> baseline_outputs;
  for (std::size_t i = 0; i < result.contenders.size(); ++i) {
    ContenderResult& row = result.contenders[i];
    const std::optional<double> call = judged_latency(result, row);
    if (row.status != Status::ok || !call) continue;
    if (baseline == nullptr) baseline = &row;
    bench.report("looking at the layers of " + row.name, std::nullopt);
    try {
      LayerInspection inspection(bench, case_index, i, first_row, schedule);
      row.layers = inspection.time_layers(Seconds{*call});
      check_sum_of_layers(row, *row.layers, Seconds{*call}, result);
      if (baseline == &row && !result.comparisons.empty())
        baseline_outputs = inspection.read_outputs();
      for (Comparison& comparison : result.comparisons) {
        if (comparison.contender != row.name || comparison.metric != "latency" || !baseline->layers)
          continue;
        comparison.layers = match_layers(*baseline->layers, *row.layers);
        if (!baseline_outputs.empty())
          trace_errors(inspection, baseline_outputs, row.precision != baseline->precision,
                       comparison);
      }
    } catch (const Error& error) {
      warn(result, WarningCode::not_profiled, "{} has no {} for its layers: {}", row.name,
           row.layers ? "errors" : "times", error.what());
    }
  }
}

}  // namespace infermeter
