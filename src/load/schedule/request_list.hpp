#pragma once

#include <span>
#include <vector>

#include "load/endpoint.hpp"

namespace infermeter::load {

/// What a block's requests say, as plain values that another rank can be sent.
struct RequestList {
  std::size_t case_index = 0;
  std::size_t contender = 0;
  std::uint64_t salt = 0;  ///< It is drawn anew for each run, so that no two share a tag.
  bool warm_up = false;
  /// The list holds these numbers, which an earlier run left undone, and then all from `fresh` on.
  std::vector<std::int64_t> gaps;
  std::int64_t fresh = 0;

  [[nodiscard]] std::int64_t number_at(std::int64_t position) const {
    return position < std::ssize(gaps) ? gaps[static_cast<std::size_t>(position)]
                                       : fresh + position - std::ssize(gaps);
  }
};

/// What requests are made from.
struct RequestSource {
  const LoadPlan& plan;
  std::span<const Endpoint> endpoints;
  std::span<const std::string> prompts;  ///< They are escaped for JSON. Some APIs take none.
};

/// Returns the longest prompt of each size, longest first. A size spans a factor of two, but all
/// short prompts are of one. A server may prepare anew for each, so the warm-up sends them all.
[[nodiscard]] std::vector<std::string_view> prompts_by_size(std::span<const std::string> prompts);

/// Returns a block that sends what `list` says. The list and what `source` names must outlive it.
[[nodiscard]] Block block_for(const RequestList& list, const RequestSource& source);

}  // namespace infermeter::load
