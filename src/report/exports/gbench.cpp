#include <algorithm>
#include <cmath>
#include <map>

#include "formats/archive.hpp"
#include "report/phrases.hpp"
#include "report/render/terminal_text.hpp"
#include "report/sources.hpp"
#include "stats/distribution.hpp"

namespace infermeter {
namespace {

struct Repetition {
  double samples = 0;
  double total = 0;
};

struct Repetitions {
  std::vector<Repetition> all;
  const char* meaning;
};

/// The U test takes repetitions for independent, which samples and neighbouring rounds are not.
/// So one is a whole repeat, or failing that a tenth of the rounds, as for the 95% interval.
Repetitions repetitions_of(const Metric& latency) {
  const std::vector<Round>& rounds = latency.rounds;
  const bool repeated = !rounds.empty() && rounds.front().repeat != rounds.back().repeat;
  constexpr std::size_t batches = 10;
  std::map<std::int64_t, Repetition> parts;
  for (std::size_t i = 0; i < rounds.size(); ++i) {
    if (rounds[i].count == 0) continue;
    Repetition& part =
        parts[repeated ? rounds[i].repeat : static_cast<std::int64_t>(i * batches / rounds.size())];
    part.samples += static_cast<double>(rounds[i].count);
    part.total += rounds[i].mean * static_cast<double>(rounds[i].count);
  }
  if (parts.empty()) {
    const auto samples = static_cast<double>(std::max<std::int64_t>(latency.count, 1));
    return {{{samples, latency.mean * samples}}, "the whole run"};
  }
  Repetitions repetitions{{}, repeated ? "one repeat" : "consecutive rounds of one repeat"};
  for (const auto& entry : parts) repetitions.all.push_back(entry.second);
  return repetitions;
}

Repetitions repetitions_of(const Averages& averages) {
  Repetitions repetitions{{}, "one run"};
  const auto runs = static_cast<double>(std::max<std::size_t>(averages.means.size(), 1));
  const double samples = std::max(1.0, static_cast<double>(averages.count) / runs);
  for (const double mean : averages.means) repetitions.all.push_back({samples, mean * samples});
  if (averages.means.empty()) repetitions.all.push_back({samples, averages.mean * samples});
  return repetitions;
}

/// CPU time is not measured, but readers fail without the field; it repeats the real time.
void set_gbench_time(Json& entry, double value) {
  entry["real_time"] = value;
  entry["cpu_time"] = value;
  entry["time_unit"] = "ns";
}

void add_aggregates(Json& benchmarks, Json entry, const std::vector<double>& times) {
  const double mean = mean_of(times);
  double squares = 0;
  for (const double time : times) squares += (time - mean) * (time - mean);
  const double deviation = std::sqrt(squares / static_cast<double>(times.size() - 1));
  const std::string name = entry["name"];
  entry["run_type"] = "aggregate";
  entry["iterations"] = times.size();
  for (const auto& [aggregate, value] :
       {std::pair{"mean", mean}, {"median", median_of(times)}, {"stddev", deviation}}) {
    entry["name"] = name + "_" + aggregate;
    entry["aggregate_name"] = aggregate;
    entry["aggregate_unit"] = "time";
    set_gbench_time(entry, value);
    benchmarks.push_back(entry);
  }
}

void add_benchmark(Json& benchmarks, const std::string& name, std::size_t family,
                   const ContenderResult& row) {
  Json common{{"name", name},     {"family_index", family},  {"per_family_instance_index", 0},
              {"run_name", name}, {"run_type", "iteration"}, {"repetitions", 1},
              {"threads", 1}};
  const Metric* latency = row.metric("latency");
  const auto [repetitions, meaning] =
      latency != nullptr ? repetitions_of(*latency) : repetitions_of(*row.averages);
  common["repetitions"] = repetitions.size();
  // A pipelined sample stands for the calls of a whole turn.
  const double calls_in_sample =
      times_single_calls(row) || latency->count == 0
          ? 1
          : static_cast<double>(*row.calls) / static_cast<double>(latency->count);
  std::vector<double> times;
  for (const Repetition& repetition : repetitions) {
    Json entry = common;
    entry["repetition_index"] = times.size();
    entry["iterations"] = std::llround(repetition.samples * calls_in_sample);
    set_gbench_time(entry, times.emplace_back(1e9 * repetition.total / repetition.samples));
    entry["label"] = fmt::format("{}{}", row.status == Status::ok ? "" : "partial; ", meaning);
    benchmarks.push_back(std::move(entry));
  }
  if (times.size() > 1) add_aggregates(benchmarks, common, times);
}

/// Several results may come from several machines, so then each fact goes under its file's name.
Json gbench_context(Sources sources) {
  Json context{{"executable", "infermeter"}};
  if (sources.size() == 1) {
    context["date"] = sources[0].result->started;
    if (const auto cores = sources[0].result->environment.cpu.cores; cores > 0)
      context["num_cpus"] = cores;
  }
  context["cpu_time"] = "not measured; a copy of real_time";
  for (const auto& [label, result] : sources) {
    const std::string prefix = sources.size() > 1 ? label + "/" : "";
    context[prefix + "complete"] = result->complete ? "true" : "false";
    context[prefix + "command"] = command_text(*result);
    for (const auto& [name, value] : environment_facts(*result))
      context.emplace(prefix + name, value);
  }
  return context;
}

}  // namespace

/// Writes Google Benchmark's JSON.
std::string render_gbench(Sources sources) {
  Json benchmarks = Json::array();
  std::vector<std::string> unmeasured;
  std::map<std::string, int> uses;
  std::size_t family = 0;
  for (const auto& [label, result] : sources) {
    for (const CaseResult& one : result->cases) {
      for (const ContenderResult& row : one.contenders) {
        std::string name = printable(
            fmt::format("{}{}/{}", sources.size() > 1 ? label + "/" : "", one.name, row.name));
        // Readers pool all entries of one name as its repetitions.
        if (const int use = ++uses[name]; use > 1) name += fmt::format(" #{}", use);
        // compare.py needs a time in every entry, and would take a zero for a speed-up.
        if (row.status == Status::failed || !judged_latency(one, row)) {
          unmeasured.push_back(name);
        } else {
          add_benchmark(benchmarks, name, family++, row);
        }
      }
    }
  }
  if (benchmarks.empty()) reject("gbench holds rows that were measured, and none was");
  Json context = gbench_context(sources);
  if (!unmeasured.empty()) context["not_measured"] = join(unmeasured, ", ");
  return to_indented_text({{"context", std::move(context)}, {"benchmarks", std::move(benchmarks)}});
}

}  // namespace infermeter
