#pragma once

#include <memory>

#include "cluster/cluster.hpp"
#include "load/schedule/request_list.hpp"

namespace infermeter::load {

/// Returns a client that shares each block among the ranks, and passes on all their outcomes as
/// its own. So the ranks switch contenders together, and every figure comes from the pooled
/// samples. Each rank times its requests by its own clock, from a start that the leader signals.
[[nodiscard]] std::unique_ptr<Client> lead_ranks(Cluster& cluster, Client& own, Workload& workload);

/// Sends this rank's share of each block with `client`, until the leader dismisses it.
void follow_leader(Cluster& cluster, Client& client, Workload& workload);

}  // namespace infermeter::load
