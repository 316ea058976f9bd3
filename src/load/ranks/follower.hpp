#pragma once

#include "cluster/cluster.hpp"
#include "load/schedule/request_list.hpp"

namespace infermeter::load {

/// Sends this rank's share of each block with `client`, until the leader dismisses it.
void follow_orders(Cluster& cluster, Client& client, const RequestSource& source);

}  // namespace infermeter::load
