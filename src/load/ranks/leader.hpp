#pragma once

#include <memory>

#include "cluster/cluster.hpp"
#include "load/schedule/request_list.hpp"

namespace infermeter::load {

/// A client that shares each block among the ranks, and passes on all their outcomes as if they
/// were its own. So the ranks switch contenders together, and every figure comes from the pooled
/// samples. Each rank times its requests by its own clock, from a start that the leader signals.
[[nodiscard]] std::unique_ptr<Client> lead_ranks(Cluster& cluster, Client& own,
                                                 const RequestSource& source);

}  // namespace infermeter::load
