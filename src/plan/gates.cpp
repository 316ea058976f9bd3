#include "plan/gates.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace infermeter {
namespace {

void read_figure(const std::string& name, const std::string& what, Assertion& assertion) {
  using Unit = Assertion::Unit;
  static const std::map<std::string, Unit> of_rows{
      {"throughput", Unit::number},        {"goodput", Unit::number},
      {"tokens_per_second", Unit::number}, {"speedup", Unit::number},
      {"error_rate", Unit::share},         {"host_memory", Unit::bytes},
      {"gpu_memory", Unit::bytes}};
  static const std::vector<std::string> statistics{"median", "mean", "std", "min", "max",
                                                   "p50",    "p90",  "p95", "p99"};
  static const std::vector<std::string> metrics{"latency",    "host",    "device",    "kernel",
                                                "kernel_net", "copy_in", "compute",   "copy_out",
                                                "ttft",       "tpot",    "chunk_gap", "server"};
  if (const auto found = of_rows.find(name); found != of_rows.end()) {
    assertion.figure = name;
    assertion.unit = found->second;
    return;
  }
  const auto dot = name.find('.');
  const bool lone_metric = std::ranges::count(metrics, name) > 0;
  assertion.metric = lone_metric || dot != std::string::npos ? name.substr(0, dot) : "latency";
  assertion.figure = lone_metric ? "median" : name.substr(dot + 1);
  if (std::ranges::count(metrics, assertion.metric) == 0)
    reject("{}: unknown metric '{}'; {}", what, assertion.metric,
           suggest(assertion.metric, metrics));
  if (std::ranges::count(statistics, assertion.figure) > 0) return;
  std::vector<std::string> known = statistics;
  for (const auto& entry : of_rows) known.push_back(entry.first);
  reject("{}: unknown figure '{}'; {}", what, assertion.figure, suggest(assertion.figure, known));
}

double read_limit(std::string_view text, Assertion::Unit unit, const std::string& what) {
  switch (unit) {
    case Assertion::Unit::seconds:
      // A bare 20 would mean seconds, and pass whatever was meant by it.
      if (to_number(text)) reject("{}: give {} a unit, such as ms or s", what, text);
      return parse_duration(text, what).count();
    case Assertion::Unit::bytes:
      return static_cast<double>(parse_size(text, what));
    case Assertion::Unit::share:
      return parse_share(text, what);
    case Assertion::Unit::number:
      break;
  }
  const auto number = to_number(text.ends_with('x') ? text.substr(0, text.size() - 1) : text);
  if (!number) reject("{}: '{}' is not a number", what, text);
  return *number;
}

}  // namespace

Assertion parse_assertion(std::string_view text) {
  Assertion assertion;
  assertion.text = trim(text);
  const std::string what = fmt::format("--assert '{}'", assertion.text);
  const auto sign = text.find_first_of("<>");
  if (sign == std::string_view::npos)
    reject("{}: expected a limit such as 'p95<20ms'; a shell needs the quotes", what);
  assertion.below = text[sign] == '<';
  assertion.or_equal = text.substr(sign + 1).starts_with('=');
  read_figure(lower(trim(text.substr(0, sign))), what, assertion);
  assertion.limit =
      read_limit(trim(text.substr(sign + (assertion.or_equal ? 2 : 1))), assertion.unit, what);
  return assertion;
}

}  // namespace infermeter
