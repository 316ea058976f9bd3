#include "report/gates.hpp"

namespace infermeter {

std::vector<std::string> check_agreement(const Result& result) {
  std::vector<std::string> breaches;
  for (const CaseResult& one : result.cases) {
    for (const Comparison& comparison : one.comparisons) {
      if (comparison.outputs && comparison.outputs->agree) continue;
      const auto reason = comparison.outputs ? comparison.outputs->reason : std::nullopt;
      breaches.push_back(fmt::format("{}{} does not agree with {}: {}",
                                     result.cases.size() > 1 ? one.name + ": " : "",
                                     comparison.contender, comparison.baseline,
                                     reason.value_or("there are no outputs to compare")));
    }
  }
  return breaches;
}

std::vector<std::string> check_soaks(const Result& result) {
  std::vector<std::string> breaches;
  for (const CaseResult& one : result.cases) {
    for (const ContenderResult& row : one.contenders) {
      if (!row.soak || row.soak->changed_passes == 0) continue;
      breaches.push_back(fmt::format("{} passes on {} gave another result than the first",
                                     row.soak->changed_passes, row.device));
    }
  }
  return breaches;
}

std::vector<std::string> check_error_rates(const Result& result, double allowed) {
  std::vector<std::string> breaches;
  for (const CaseResult& one : result.cases) {
    for (const ContenderResult& row : one.contenders) {
      if (!row.requests || row.status == Status::failed) continue;
      const std::int64_t sent = row.requests->ok + row.requests->failed;
      if (static_cast<double>(row.requests->failed) <= allowed * static_cast<double>(sent))
        continue;
      breaches.push_back(
          fmt::format("{}: {} of {} requests to {} failed, more than --max-error-rate {:g}%",
                      one.name, row.requests->failed, sent, row.name, 100 * allowed));
    }
  }
  return breaches;
}

}  // namespace infermeter
