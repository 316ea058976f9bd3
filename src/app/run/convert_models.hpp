#pragma once

#include "app/run/run_models.hpp"
#include "convert/converter.hpp"

namespace infermeter {

/// The converter refers to all four arguments.
[[nodiscard]] convert::Converter make_converter(const RunPlan& plan, const InputFiles& files,
                                                PythonLaunches& launches, Observer& observer);

/// Points one contender at the file that its backend loads. A failure becomes its obstacle.
convert::Converted convert_contender(convert::Converter& converter, std::size_t index,
                                     PreparedRun& run);

/// Converts every contender that needs it, and sets aside the rows that calibrated int8.
void convert_models(PreparedRun& run, Observer& observer);

}  // namespace infermeter
