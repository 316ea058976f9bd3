#pragma once

#include <stop_token>

#include "app/observer.hpp"
#include "load/schedule/block_recorder.hpp"

namespace infermeter {

/// Until it is stopped, flushes the journal, shows the progress, and now and then saves `so_far()`.
void report_progress(const std::stop_token& stop, const load::LoadContext& context,
                     Observer& observer, const std::function<Result()>& so_far);

}  // namespace infermeter
