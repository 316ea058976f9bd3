#pragma once

#include "formats/import.hpp"

namespace infermeter {

/// With these, `import_result` and `read_own_result` know the files that the scripts save.
extern const ExtraFormats script_formats;

}  // namespace infermeter
