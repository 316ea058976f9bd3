#pragma once

#include <optional>
#include <string>
#include <vector>

#include "load/schedule/request_list.hpp"

namespace infermeter::load {

/// Tells `--resume` whether a journal or a result is of the same job. It covers what decides the
/// requests, and leaves out what a user may need to change first, such as time-outs and
/// credentials.
class JobDigest {
 public:
  /// `body` is the content of `--body`. The prompts must outlive the digest.
  JobDigest(const RequestSource& source, const std::optional<std::string>& body);

  [[nodiscard]] std::string text(const Secrets& secrets) const;
  /// Says whether `stored` is this job's digest, as any release has made it.
  [[nodiscard]] bool matches(const std::string& stored, const Secrets& secrets) const;

 private:
  /// Returns a digest's unmasked start. It is made when needed, since prompts can fill a gigabyte.
  [[nodiscard]] std::string requests() const;

  std::string before_prompts_;
  std::span<const std::string> prompts_;
  std::string after_prompts_;
  std::vector<std::string> contenders_;  ///< Each of these is masked by itself.
};

}  // namespace infermeter::load
