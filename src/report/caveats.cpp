#include <algorithm>

#include "base/text.hpp"
#include "report/answer.hpp"
#include "report/phrases.hpp"

namespace infermeter {

std::vector<std::string> state_caveats(const Result& result) {
  std::size_t rows = 0;
  std::size_t failed_rows = 0;
  std::size_t wrong_rows = 0;
  std::size_t requests = 0;
  std::size_t failed_requests = 0;
  std::size_t differing = 0;
  bool unpaired = false;
  for (const CaseResult& one : result.cases) {
    for (const ContenderResult& row : one.contenders) {
      ++rows;
      failed_rows += row.status == Status::failed ? 1 : 0;
      wrong_rows +=
          (row.check && !row.check->agree) || (row.soak && row.soak->changed_passes > 0) ? 1 : 0;
      if (!row.requests) continue;
      failed_requests += static_cast<std::size_t>(row.requests->failed);
      requests += static_cast<std::size_t>(row.requests->ok) +
                  static_cast<std::size_t>(row.requests->failed);
    }
    for (const Comparison& comparison : one.comparisons) {
      unpaired = unpaired || !comparison.paired;
      if (comparison.metric == "latency" && comparison.outputs && !comparison.outputs->agree)
        ++differing;
    }
  }
  std::vector<std::string> caveats;
  if (!result.complete) caveats.emplace_back("This result is partial: the run did not finish.");
  if (failed_rows > 0)
    caveats.push_back(
        fmt::format("{} of {} could not be measured.", failed_rows, counted(rows, "row")));
  if (differing > 0)
    caveats.push_back(
        fmt::format("Outputs differ from the baseline's in {}.", counted(differing, "comparison")));
  if (wrong_rows > 0)
    caveats.push_back(
        fmt::format("{} gave a wrong or changing result.", counted(wrong_rows, "row")));
  if (failed_requests > 0) {
    caveats.push_back(fmt::format("{} of {} failed; latencies are of the others.", failed_requests,
                                  counted(requests, "request")));
  }
  if (unpaired)
    caveats.emplace_back(
        "Unpaired comparisons did not take turns, so drift counts as a difference.");
  return caveats;
}

}  // namespace infermeter
