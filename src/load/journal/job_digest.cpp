#include "load/journal/job_digest.hpp"

#include <algorithm>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"

namespace infermeter::load {

JobDigest::JobDigest(const RequestSource& source, const std::optional<std::string>& body)
    : prompts_(source.prompts), after_prompts_('\n' + body.value_or("") + '\n') {
  const LoadPlan& plan = source.plan;
  before_prompts_ = fmt::format("{} {} {} {} {}\n", plan.api, plan.requests.value_or(0),
                                plan.duration.value_or(Seconds{}).count(), name_of(plan.arrivals),
                                plan.unique_prompts);
  for (const LoadCase& one : plan.cases) after_prompts_ += one.name + '\n';
  for (std::size_t i = 0; i < source.endpoints.size(); ++i) {
    const Params details = source.endpoints[i].describe();
    contenders_.push_back(plan.contenders[i].unmasked_name + param(details, "url") +
                          param(details, "body"));
    for (const auto& [key, value] : plan.contenders[i].settings) contenders_.push_back(key + value);
  }
}

std::string JobDigest::requests() const {
  return before_prompts_ + join(prompts_, "\n") + after_prompts_;
}

std::string JobDigest::text(const Secrets& secrets) const {
  std::string whole = requests();
  for (const std::string& part : contenders_) whole += secrets.scrub(part);
  return sha256(whole);
}

bool JobDigest::matches(const std::string& stored, const Secrets& secrets) const {
  if (stored == text(secrets)) return true;
  return std::ranges::any_of(secrets.subsets_in(join(contenders_, "\n")), [&](const auto& masked) {
    std::string whole = requests();
    for (std::string part : contenders_) {
      for (const std::string& secret : masked) part = replace_all(part, secret, "***");
      whole += part;
    }
    return sha256(whole) == stored;
  });
}

}  // namespace infermeter::load
