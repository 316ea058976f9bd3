#include "app/tune/entry.hpp"

#include "base/text.hpp"
#include "convert/route.hpp"
#include "model/lookups.hpp"

namespace infermeter::tune {
namespace {

/// What is compiled once is found in a cache the next time.
constexpr Seconds longest_later_first_call{8};

std::optional<std::string> doubt_about_answers(const Comparison& comparison) {
  if (comparison.withheld) return comparison.withheld;
  if (!comparison.outputs) {
    return "its outputs could not be checked: " +
           join(comparison.not_compared.value_or(std::vector<std::string>{"there are none"}), "; ");
  }
  if (comparison.outputs->agree) return std::nullopt;
  const Agreement& outputs = *comparison.outputs;
  if (outputs.rows_agreeing == outputs.rows) return outputs.reason.value_or("its outputs differ");
  return fmt::format("{} of {} rows agree", outputs.rows_agreeing.value_or(0),
                     outputs.rows.value_or(0));
}

}  // namespace

bool Entry::is_narrowed() const {
  return convert::narrows_files(setup.backend, setting(setup.settings, "dtype"));
}

void Entry::drop(Fate fate, std::string reason) {
  is_decided = true;
  record.fate = fate;
  record.reason = std::move(reason);
}

void Entry::note_speed(const CaseResult& bout, std::size_t place) {
  const ContenderResult& row = bout.contenders.at(place);
  if (const auto latency = judged_latency(bout, row)) record.latency = Seconds{*latency};
  record.throughput = row.throughput;
  if (const Comparison* comparison = comparison_for(bout, row.name))
    record.speedup = comparison->speedup;
  restart = {};
  for (const ContenderResult* side : {&bout.contenders.front(), &row}) {
    restart += side->load_time.value_or(Seconds{}) + side->warmup.value_or(Warmup{}).time +
               std::min(side->first_call_time.value_or(Seconds{}), longest_later_first_call);
  }
}

bool Entry::note_fitness(const CaseResult& bout, std::optional<Seconds> slo) {
  drop(Fate::slower, "");
  for (const ContenderResult& side : bout.contenders) {
    if (side.status == Status::ok) continue;
    drop(Fate::failed, (&side == &bout.contenders.back() ? "" : "the baseline failed beside it: ") +
                           side.error.value_or("it was not measured"));
  }
  if (!is_fit()) return false;
  const ContenderResult& row = bout.contenders.back();
  if (const Comparison* comparison = comparison_for(bout, row.name)) {
    if (comparison->outputs) record.error = comparison->outputs->rel_l2;
    if (auto doubt = doubt_about_answers(*comparison)) drop(Fate::wrong, std::move(*doubt));
  } else if (bout.metric && bout.contenders.size() > 1) {
    drop(Fate::failed, fmt::format("its {} could not be measured", *bout.metric));
  }
  if (const Metric* latency = row.metric("latency");
      is_fit() && slo && latency != nullptr && Seconds{latency->p95} > *slo)
    drop(Fate::over_limit, fmt::format("its p95 is {}", format_duration(Seconds{latency->p95})));
  return is_fit();
}

}  // namespace infermeter::tune
