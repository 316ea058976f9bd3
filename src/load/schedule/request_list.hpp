#pragma once

#include <vector>

#include "load/workload/workload.hpp"

namespace infermeter::load {

/// What a block's requests say, as plain values that another rank can be sent.
struct RequestList {
  std::size_t case_index = 0;
  std::size_t contender = 0;
  std::uint64_t salt = 0;  ///< Each request's `RequestId` gets it.
  bool warm_up = false;
  /// The list holds these numbers, which an earlier run left undone, and then all from `fresh` on.
  std::vector<std::int64_t> gaps;
  std::int64_t fresh = 0;
  bool tags_repeats = false;  ///< Each request's `RequestId` gets it.

  [[nodiscard]] std::int64_t number_at(std::int64_t position) const {
    return position < std::ssize(gaps) ? gaps[static_cast<std::size_t>(position)]
                                       : fresh + position - std::ssize(gaps);
  }
  [[nodiscard]] RequestId id_at(std::int64_t position, std::int64_t turn) const {
    return {case_index, contender, salt, warm_up, number_at(position), turn, nullptr, tags_repeats};
  }
};

/// Returns a block that sends what `list` says. The list and the workload must outlive it.
[[nodiscard]] Block block_for(const RequestList& list, Workload& workload);

}  // namespace infermeter::load
