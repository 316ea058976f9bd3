#include "app/compare/caveats.hpp"

#include <set>

#include "formats/archive.hpp"
#include "judge/comparisons.hpp"
#include "model/agreement_text.hpp"
#include "model/lookups.hpp"
#include "plan/contenders.hpp"

namespace infermeter::compare {
namespace {

/// Returns the top-level fields in which two requests differ, or none if either is not recorded.
std::vector<std::string> differing_fields(const Run& before, const Run& after) {
  std::array<Json, 2> bodies;
  try {
    bodies = {parse_json(before.detail("body"), {}), parse_json(after.detail("body"), {})};
  } catch (const Error&) {
    return {};
  }
  if (!bodies[0].is_object() || !bodies[1].is_object()) return {};
  std::set<std::string> names;
  for (const Json& body : bodies) {
    for (const auto& item : body.items()) {
      if (bodies[0].value(item.key(), Json()) != bodies[1].value(item.key(), Json()))
        names.insert(item.key());
    }
  }
  return {names.begin(), names.end()};
}

std::optional<double> tokens_a_reply(const ContenderResult& row) {
  if (!row.output_tokens || !row.requests || row.requests->ok == 0) return std::nullopt;
  return static_cast<double>(*row.output_tokens) / static_cast<double>(row.requests->ok);
}

/// This maps each fact to its values in a side's files.
using FactValues = std::map<std::string, std::set<std::string>>;

void add_facts(const Environment& environment, FactValues& facts) {
  const auto add = [&](const std::string& what, const std::string& value) {
    if (!value.empty()) facts[what].insert(value);
  };
  const auto figure = [](std::optional<double> value, const char* unit) {
    return value ? fmt::format("{:.0f} {}", *value, unit) : "";
  };
  const auto bytes = [](std::int64_t count) {
    return count > 0 ? format_bytes(static_cast<double>(count)) : "";
  };
  add("infermeter", environment.infermeter);
  add("system", environment.os);
  add("CPU", environment.cpu.model);
  add("CPU cores", environment.cpu.cores > 0 ? std::to_string(environment.cpu.cores) : "");
  add("CPU cache", bytes(environment.cpu.cache_bytes));
  add("CPU governor", environment.cpu.governor.value_or(""));
  add("memory", bytes(environment.cpu.memory_bytes));
  for (const GpuInfo& gpu : environment.gpus) {
    add(gpu.device, gpu.name);
    add(gpu.device + " memory", bytes(gpu.memory_bytes));
    add(gpu.device + " driver", gpu.driver.value_or(""));
    add(gpu.device + " CUDA", gpu.cuda);
    add(gpu.device + " top clock", figure(gpu.max_sm_clock_mhz, "MHz"));
    add(gpu.device + " top memory clock", figure(gpu.max_memory_clock_mhz, "MHz"));
    add(gpu.device + " power limit", figure(gpu.power_limit_watts, "W"));
  }
  for (const auto& [name, version] : environment.runtimes) add(name, version);
  for (const auto& [file, digest] : environment.models)
    add("model " + short_name(file), digest.substr(0, 12));
}

FactValues facts_of(std::span<const SavedResult> sources) {
  FactValues facts;
  for (const SavedResult& source : sources) add_facts(source.result.environment, facts);
  return facts;
}

}  // namespace

void warn_of_differences(const Match& match, CaseResult& result) {
  const Run& before = match.before->typical();
  const Run& after = match.after->typical();
  if (!before.usable() || !after.usable()) return;
  const auto differ = [&](WarningCode code, const char* what, const std::string& old,
                          const std::string& fresh) {
    if (old.empty() || fresh.empty() || old == fresh) return;
    warn(result, code, "{} {} before and {} after, so the speed-up includes that change.", what,
         old, fresh);
  };
  differ(WarningCode::inputs_differ, "the inputs were", before.shapes(), after.shapes());
  differ(WarningCode::timing_differs, "the timing was", before.timing(), after.timing());
  differ(WarningCode::precision_differs, "the precision was", before.row->precision.value_or(""),
         after.row->precision.value_or(""));
  differ(WarningCode::settings_differ, "the device was", before.row->device, after.row->device);
  differ(WarningCode::settings_differ, "the backend was", before.row->backend, after.row->backend);
  if (const auto fields = differing_fields(before, after); !fields.empty()) {
    warn(result, WarningCode::inputs_differ,
         "the requests differ in {}, so the speed-up includes that change.", join(fields, ", "));
  }
  if (before.tool() != after.tool()) {
    warn(result, WarningCode::tools_differ,
         "{} and {} do not time a call in the same way, which counts as a difference. Measure "
         "both sides with one of them to be sure.",
         before.tool(), after.tool());
  } else {
    const auto or_default = [](const Run& run) {
      return run.settings().empty() ? "the defaults" : run.settings();
    };
    differ(WarningCode::settings_differ, "the settings were", or_default(before),
           or_default(after));
  }
  const auto old = tokens_a_reply(*before.row);
  const auto fresh = tokens_a_reply(*after.row);
  if (old && fresh && std::abs(*fresh - *old) > 0.05 * *old) {
    warn(result, WarningCode::lengths_differ,
         "a reply had {:.0f} tokens before and {:.0f} after. Compare ttft and tpot.", *old, *fresh);
  }
}

void warn_of_runs(const RunSeries& series, const char* side, CaseResult& result) {
  static const std::set<OpenEnum<WarningCode>> about_times{
      WarningCode::client_saturated, WarningCode::drifting,   WarningCode::gpu_shared,
      WarningCode::no_steady_state,  WarningCode::overloaded, WarningCode::queueing,
      WarningCode::recompiling,      WarningCode::throttled,  WarningCode::unsettled,
      WarningCode::warm_up_dropped,  WarningCode::unfinished, WarningCode::client_suspended};
  std::set<OpenEnum<WarningCode>> repeated;
  std::set<std::string> servers;
  for (const Run& run : series.runs) {
    const std::string& path = run.source->path;
    if (!run.usable()) {
      if (series.runs.size() > 1) {
        warn(result, WarningCode::run_left_out, "'{}' is left out: {}", path,
             run.row->error.value_or("it ended before this was measured"));
      }
      continue;
    }
    if (run.row->status == Status::interrupted)
      warn(result, WarningCode::partial, "'{}' was interrupted; what it had measured is used.",
           path);
    if (run.parent->kind == CaseKind::load) servers.insert(run.row->target);
    for (const Warning& warning : run.parent->warnings) {
      if (about_times.contains(warning.code) && repeated.insert(warning.code).second)
        result.warnings.push_back(
            {warning.code, fmt::format("in '{}', {}", path, warning.message)});
    }
  }
  if (servers.size() > 1) {
    warn(result, WarningCode::servers_pooled,
         "the runs {} went to {}, and count as runs of one server.", side,
         join(std::vector(servers.begin(), servers.end()), ", "));
  }
  std::set<std::string> copied;
  for (const Run& copy : series.copies) {
    if (!copied.insert(copy.source->path).second) continue;
    warn(result, WarningCode::duplicate,
         "'{}' repeats a run that is among those {} already; it counts once.", copy.source->path,
         side);
  }
}

void withhold_unearned_win(const RunSeries& after, CaseResult& result) {
  if (std::ranges::count(result.comparisons, Verdict::faster, &Comparison::verdict) == 0) return;
  for (const Run& run : after.usable()) {
    const Comparison* own = comparison_for(*run.parent, run.row->name);
    if (own == nullptr || (!outputs_differ(*own) && !own->withheld)) continue;
    const std::string reason =
        fmt::format("in '{}', {}", run.source->path,
                    own->withheld.value_or("its outputs differ from those of " + own->baseline));
    const bool changed_inputs = run.parent->has_warning(WarningCode::input_changed) &&
                                !run.parent->has_warning(WarningCode::seen_inputs_only);
    const WarningCode of_work =
        changed_inputs ? WarningCode::input_changed : WarningCode::seen_inputs_only;
    warn(result, own->withheld ? of_work : WarningCode::outputs_differ,
         "{}, so it is not called faster. The report of that file says more.", reason);
    for (Comparison& comparison : result.comparisons) {
      if (comparison.verdict == Verdict::faster) withhold(comparison, reason);
    }
    return;
  }
}

std::vector<Difference> contrast_environments(std::span<const SavedResult> before,
                                              std::span<const SavedResult> after) {
  FactValues old = facts_of(before);
  FactValues fresh = facts_of(after);
  if (old.empty() != fresh.empty()) {
    const auto state = [](const FactValues& facts) {
      return facts.empty() ? "not recorded" : "recorded";
    };
    return {{"environment", state(old), state(fresh)}};
  }
  for (const auto& entry : fresh) old[entry.first];
  const auto text = [](const std::set<std::string>& values) {
    return values.empty() ? "none" : join(std::vector(values.begin(), values.end()), " / ");
  };
  std::vector<Difference> differences;
  for (const auto& [what, values] : old) {
    const std::set<std::string>& others = fresh[what];
    // A model of another name shows in the rows.
    const bool renamed = what.starts_with("model ") && (values.empty() || others.empty()) &&
                         values.size() + others.size() == 1;
    if (!renamed && (values != others || values.size() > 1))
      differences.push_back({what, text(values), text(others)});
  }
  return differences;
}

}  // namespace infermeter::compare
