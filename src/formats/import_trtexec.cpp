// Reads the list that `trtexec --exportTimes` saves: one object for each query, with times in
// milliseconds. computeMs lies between two events around the engine, and latencyMs adds the
// intervals of the copies in and out. It says nothing of the model, its inputs or the machine.
#include <algorithm>

#include "formats/importers.hpp"
#include "stats/distribution.hpp"

namespace infermeter {
namespace {

constexpr Seconds trtexec_unit{1e-3};

struct Query {
  Seconds latency;
  Seconds compute;
  bool warms_up;
};

Query read_query(const ForeignRecord& record) {
  constexpr Seconds default_warm_up{0.2};
  // Older versions write the warm-up's queries too, and nothing in the file marks them or tells the
  // version. The clock starts with the warm-up, so a file without them starts after it.
  const bool warms_up =
      record.has("startComputeMs") && record.time("startComputeMs", trtexec_unit) < default_warm_up;
  const Query query{record.time("latencyMs", trtexec_unit), record.time("computeMs", trtexec_unit),
                    warms_up};
  if (query.latency <= Seconds{}) record.refuse("latencyMs", "a time above zero");
  return query;
}

/// Neighbouring queries are alike, so the rounds are long runs of them.
Metric summarize_queries(const std::vector<Query>& queries, Seconds Query::* time) {
  const std::size_t rounds = std::min<std::size_t>(queries.size(), 20);
  Series series;
  for (std::size_t i = 0; i < queries.size(); ++i)
    series.add(static_cast<std::int64_t>(i * rounds / queries.size()), 0,
               (queries[i].*time).count());
  return series.summarize(Statistic::median);
}

}  // namespace

std::vector<CaseResult> import_trtexec(const Json& queries, const std::string& path) {
  std::vector<Query> timed;
  for (const Json& item : queries)
    timed.push_back(read_query({item, fmt::format("item {} of '{}'", timed.size() + 1, path)}));
  CaseResult result{"default"};
  // Like trtexec, count every query from the first that starts after the warm-up.
  if (const auto first = std::ranges::find(timed, false, &Query::warms_up);
      first != timed.begin() && first != timed.end()) {
    timed.erase(timed.begin(), first);
    warn(result, WarningCode::warm_up_dropped,
         "the queries of the first 200 ms are left out, since that is trtexec's warm-up, which "
         "some versions save too. If --warmUp was longer, remove the rest from the file.");
  }
  const bool copies =
      std::ranges::any_of(timed, [](const Query& query) { return query.latency > query.compute; });
  result.timing = copies ? Timing::end_to_end : Timing::compute;

  result.contenders = {{.name = "trtexec", .backend = "tensorrt", .status = Status::ok}};
  ContenderResult& row = result.contenders[0];
  row.details = Params{{"source", "trtexec"}};
  row.calls = std::ssize(timed);
  row.metrics["latency"] = summarize_queries(timed, &Query::latency);
  row.metrics["device"] = summarize_queries(timed, &Query::compute);
  return {result};
}

}  // namespace infermeter
