#pragma once

#include "app/observer.hpp"
#include "app/resolution.hpp"
#include "formats/data_files.hpp"
#include "plan/inputs.hpp"

namespace infermeter {

/// Reads `--data` as far as that needs no Python, and refuses data that nothing would prepare.
[[nodiscard]] UserData check_data(const RunPlan& plan, Observer& observer);

/// Returns a digest of the data and of the function that prepares it.
[[nodiscard]] std::string digest_of_data(const DataRequest& request, const UserData& data);

/// Has a Python worker make the data into an array for each input. Adds those to `files` and to the
/// plan's cases, as `--input` would, and fills in the plan's rows.
void prepare_data(UserData data, RunPlan& plan, InputFiles& files, Resolution& resolution,
                  Observer& observer);

}  // namespace infermeter
