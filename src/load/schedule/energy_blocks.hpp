#pragma once

#include "load/schedule/block_sender.hpp"

namespace infermeter::load {

/// Measures the joules of a request and of a token for each launched server. That takes blocks of
/// its own at the case's load, since timed blocks may be too short for the GPU's counter.
void measure_energy(const LoadContext& context, std::size_t case_index, BlockSender& sender);

}  // namespace infermeter::load
