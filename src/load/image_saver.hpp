#pragma once

#include "base/secrets.hpp"
#include "load/journal/load_state.hpp"

namespace infermeter::load {

/// Writes a reply's images into its contender's folder of `--save-images`, numbered by request.
/// A failure is noted in `state`, and the run goes on.
void save_images(LoadState& state, const RequestPlace& place, const Reply& reply,
                 const Secrets& secrets);

}  // namespace infermeter::load
