#pragma once

#include "load/schedule/block_sender.hpp"

namespace infermeter::load {

/// Measures the joules of a request and of a token for each launched server. That takes blocks of
/// its own at the case's load, since timed blocks may be too short for the GPU's counter.
void measure_energy(const LoadContext& context, std::size_t case_index, BlockSender& sender);

/// Returns the part of a block that has neither ramp nor drain. At a fixed rate it starts with an
/// arrival, and holds a whole number of them.
[[nodiscard]] Stretch steady_stretch(Seconds latency, std::optional<double> rate);
/// Returns how much of a request's time lies in that part.
[[nodiscard]] double share_within(const RequestOutcome& outcome, Stretch stretch);

}  // namespace infermeter::load
