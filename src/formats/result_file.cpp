#include "formats/result_file.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "formats/archive.hpp"
#include "formats/text_file.hpp"
#include "formats/typed_reader.hpp"
#include "sys/files.hpp"

namespace infermeter {

INFERMETER_FIELDS(Histogram, ratio, bins, counts)
INFERMETER_FIELDS(Round, index, repeat, count, median, mean, disturbed, tail, time)
INFERMETER_FIELDS(Metric, count, mean, median, std, min, max, p90, p95, p99, ci95, rounds, samples,
                  histogram, lower_bounds)
INFERMETER_FIELDS(Averages, count, mean, std, min, max, means)
INFERMETER_FIELDS(Warmup, calls, time, stable)
INFERMETER_FIELDS(Interference, waited, preemptions)
INFERMETER_FIELDS(HostLoad, cores, others, steal)
INFERMETER_FIELDS(Kernels, count, transfer_time, top)
INFERMETER_FIELDS(Efficiency, bytes, flops, bytes_per_second, flops_per_second, ceiling, share,
                  bound, in_cache, allocation)
INFERMETER_FIELDS(SoakPoint, time, throughput, sm_clock_mhz, temperature_celsius, power_watts,
                  throttle_reasons)
INFERMETER_FIELDS(Soak, changed_passes, slowdown, timeline)
INFERMETER_FIELDS(FailureCount, cause, count, message)
INFERMETER_FIELDS(Requests, ok, failed, resent, unfinished, suspended, failures, wall_time, sum,
                  fastest, slowest)
INFERMETER_FIELDS(TurnFigures, turn, count, latency, ttft, ttft_p95, input_tokens, cached_tokens)
INFERMETER_FIELDS(Objectives, limits, attainment)
INFERMETER_FIELDS(Capacity, rate, ci95, limited_by, trials)
INFERMETER_FIELDS(ServerMetrics, requests, mean_queue, waiting, busy_slots, cache_use, cache_hits,
                  preemptions)
INFERMETER_FIELDS(Conversion, step, tool, time, cached, file, imports)
INFERMETER_FIELDS(ContenderResult, name, backend, target, settings, commit, device, status, error,
                  cause, precision, inputs, items_per_call, calls, throughput, conversions, imports,
                  load_time, first_call_time, warmup, forked, interference, memory, idle_watts,
                  kernels, layers, placement, details, check, efficiency, soak, requests,
                  input_tokens, cached_tokens, output_tokens, tokens_per_second, goodput, turns,
                  attainment, meets_slo, capacity, server_metrics, averages, metrics)
INFERMETER_FIELDS(LayerGroup, name, kind, baseline, contender)
INFERMETER_FIELDS(LayerError, name, error)
INFERMETER_FIELDS(ErrorJump, layer, cause, before, error, peak)
INFERMETER_FIELDS(LayerComparison, matched, jump, groups, errors)
INFERMETER_FIELDS(Comparison, baseline, contender, metric, statistic, paired, speedup, ci95,
                  verdict, threshold, rounds, repeats, mean_speedup, doubt, time_to_settle, outputs,
                  not_compared, withheld, layers)
INFERMETER_FIELDS(Spread, min, median, max)
INFERMETER_FIELDS(Telemetry, device, sm_clock_mhz, memory_clock_mhz, power_watts,
                  temperature_celsius, throttle_reasons, other_processes)
INFERMETER_FIELDS(GateResult, gate, contender, outcome, message)
INFERMETER_FIELDS(TuneCandidate, name, settings, batch, fate, reason, speedup, latency, throughput,
                  error, time)
INFERMETER_FIELDS(Tuning, metric, slo, budget, time, winner, unseen_rows, kept, candidates)
INFERMETER_FIELDS(CaseResult, name, entry, plan_digest, params, kind, timing, idle, statistic,
                  metric, slo, measuring_time, look_confidence, host_load, comparisons, warnings,
                  gates, telemetry, tuning, contenders)
INFERMETER_FIELDS(CpuInfo, model, cores, memory_bytes, cache_bytes, governor)
INFERMETER_FIELDS(GpuInfo, device, name, compute_capability, memory_bytes, l2_bytes, exclusive,
                  cuda, driver, max_sm_clock_mhz, max_memory_clock_mhz, power_limit_watts)
INFERMETER_FIELDS(Environment, infermeter, os, cpu, gpus, runtimes, models)
INFERMETER_FIELDS(Difference, what, before, after)
INFERMETER_FIELDS(Contrast, environment, only_before, only_after)
INFERMETER_FIELDS(Result, complete, started, command, seed, order_seed, plan_digest, environment,
                  contrast, cases)

template <>
inline constexpr std::array<std::string_view, 8> typed_reader::required_fields<Metric>{
    "count", "mean", "median", "min", "max", "p90", "p95", "p99"};
template <>
inline constexpr std::array<std::string_view, 3> typed_reader::required_fields<Round>{
    "count", "median", "mean"};
template <>
inline constexpr std::array<std::string_view, 2> typed_reader::required_fields<Comparison>{
    "speedup", "verdict"};
template <>
inline constexpr std::array<std::string_view, 1> typed_reader::required_fields<Result>{"cases"};

namespace {

/// The document lives in `parser`. Only a file that is not plain UTF-8 pays for decoding.
simdjson::dom::element parse_any_encoding(simdjson::dom::parser& parser, std::string_view bytes,
                                          const std::string& path) {
  simdjson::dom::element document;
  auto error = parser.allocate(bytes.size(), limits::json_depth + 1);
  if (error == simdjson::SUCCESS) error = parser.parse(bytes.data(), bytes.size()).get(document);
  if (error == simdjson::SUCCESS) return document;
  if (error != simdjson::CAPACITY && error != simdjson::MEMALLOC) {
    std::string text;
    try {
      text = decode_text(bytes, "", path).text;
    } catch (const Error&) {
      reject("'{}' is not an infermeter result, or is cut short: it is not UTF-8 or UTF-16 text",
             path);
    }
    error = parser.parse(text).get(document);
    if (error == simdjson::SUCCESS) return document;
    // The slower parser says what is wrong, and where.
    std::ignore = parse_json(text, fmt::format("'{}'", path));
  }
  reject("cannot read '{}': {}", path, simdjson::error_message(error));
}

/// Says what is wrong, or returns null.
const char* flaw_of(const Metric& metric) {
  // This is far beyond any run, and small enough that sums and changes of unit stay finite.
  const auto impossible = [](double time) { return time < 0 || time > 1e12; };
  const auto impossible_round = [&](const Round& round) {
    return impossible(round.median) || impossible(round.mean) || round.count < 0 ||
           impossible(round.time.value_or(Seconds{}).count());
  };
  if (metric.count < 0) return "has a negative count";
  if (std::ranges::any_of(std::array{metric.mean, metric.median, metric.min, metric.max, metric.p90,
                                     metric.p95, metric.p99},
                          impossible) ||
      std::ranges::any_of(metric.samples, impossible) ||
      std::ranges::any_of(metric.rounds, impossible_round))
    return "holds a negative or impossibly large figure";
  if (metric.min > metric.max) return "has a minimum above its maximum";
  if (const auto& histogram = metric.histogram;
      histogram && (histogram->bins.size() != histogram->counts.size() || histogram->ratio <= 1))
    return "has a histogram whose parts do not match";
  return nullptr;
}

/// Describes the first thing in a case that no measurement could have produced.
std::optional<std::string> contradiction_in(const CaseResult& one) {
  for (const Comparison& comparison : one.comparisons) {
    for (const std::string& name : {comparison.baseline, comparison.contender}) {
      if (std::ranges::find(one.contenders, name, &ContenderResult::name) == one.contenders.end())
        return fmt::format("a comparison names '{}', which is not among its contenders", name);
    }
    const auto [low, high] =
        comparison.ci95.value_or(std::array{comparison.speedup, comparison.speedup});
    if (comparison.speedup <= 0 || low < 0 || low > comparison.speedup || high < comparison.speedup)
      return fmt::format("the speed-up of '{}' is not a positive ratio within its interval",
                         comparison.contender);
  }
  for (const ContenderResult& row : one.contenders) {
    for (const auto& [name, metric] : row.metrics) {
      if (const char* flaw = flaw_of(metric))
        return fmt::format("the {} of '{}' {}", name, row.name, flaw);
    }
  }
  return std::nullopt;
}

/// Indents the structure but keeps each list of numbers, and each round, on one line.
void append_indented(const Json& json, std::size_t depth, std::string& text) {
  if (!json.is_structured() || std::ranges::none_of(json, &Json::is_structured)) {
    text += to_text(json);
    return;
  }
  text += json.is_object() ? '{' : '[';
  for (auto item = json.begin(); item != json.end(); ++item) {
    text += item == json.begin() ? "\n" : ",\n";
    text.append(depth + 1, ' ');
    if (json.is_object()) text += to_text(item.key()) + ": ";
    append_indented(*item, depth + 1, text);
  }
  text += '\n';
  text.append(depth, ' ');
  text += json.is_object() ? '}' : ']';
}

template <class T>
void scrub_strings(T& value, const Secrets& secrets) {
  using namespace archive_detail;
  if constexpr (std::same_as<T, std::string>) {
    value = secrets.scrub(std::move(value));
  } else if constexpr (Record<T>) {
    visit_fields(value, [&](std::string_view name, auto& field) {
      // These are our own words, which programs match on and a short secret could garble.
      static constexpr std::array ours{"kind", "backend",   "device", "metric",      "cause",
                                       "code", "precision", "bound",  "plan_digest", "picture"};
      if (std::ranges::find(ours, name) == ours.end()) scrub_strings(field, secrets);
    });
  } else if constexpr (is_a<T, std::optional>) {
    if (value) scrub_strings(*value, secrets);
  } else if constexpr (is_a<T, std::vector>) {
    for (auto& item : value) scrub_strings(item, secrets);
  } else if constexpr (is_a<T, std::map>) {
    for (auto& entry : value) scrub_strings(entry.second, secrets);
  } else if constexpr (std::same_as<T, Value>) {
    std::visit([&](auto& item) { scrub_strings(item, secrets); }, value);
  }
}

}  // namespace

Result scrubbed(Result result, const Secrets& secrets) {
  scrub_strings(result, secrets);
  return result;
}

std::string format_result(const Result& result) {
  Json document{{"format", "infermeter"}, {"version", result_version}};
  Json fields = to_document(result);
  for (auto& [name, value] : fields.get_ref<Json::object_t&>()) document[name] = std::move(value);
  std::string text;
  append_indented(document, 0, text);
  return text + '\n';
}

Result parse_result(std::string_view text, const std::string& path) {
  simdjson::dom::parser parser;
  const simdjson::dom::element document = parse_any_encoding(parser, text, path);
  if (std::string_view format;
      document["format"].get(format) != simdjson::SUCCESS || format != "infermeter")
    reject("'{}' is not an infermeter result", path);
  double version = 0;
  if (document["version"].get(version) != simdjson::SUCCESS || version < 1)
    reject("'{}' is damaged: its version is missing or is not a number", path);
  if (version > result_version)
    reject("'{}' has format version {:g}; upgrade infermeter to read it", path, version);
  Result result;
  try {
    typed_reader::read(document, result);
  } catch (const typed_reader::Fault& fault) {
    reject("'{}' is damaged: {} {}", path, fault.place.empty() ? "it" : fault.place.substr(1),
           fault.problem);
  }
  for (const CaseResult& one : result.cases) {
    if (const auto found = contradiction_in(one))
      reject("'{}' is damaged: in case '{}', {}", path, one.name, *found);
  }
  return result;
}

Result read_result(const std::string& path) {
  const MappedFile file(path, "the result");
  require_content(path, file.bytes());
  require_size(path, file.bytes(), limits::result_file_bytes);
  return parse_result(file.bytes(), path);
}

}  // namespace infermeter
