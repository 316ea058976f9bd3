#pragma once

namespace infermeter {

/// Serves as a worker with whichever backend the scheduler names.
[[nodiscard]] int worker_main();

}  // namespace infermeter
