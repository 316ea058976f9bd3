#pragma once

#include "load/schedule/block_sender.hpp"

namespace infermeter::load {

/// Finds each contender's capacity in one case. It doubles or halves the rate until one block has
/// met the limits and one has not, and then sends longer blocks around its estimate.
void search_capacity(const LoadContext& context, std::size_t case_index, BlockSender& sender);

}  // namespace infermeter::load
