#pragma once

#include "app/tune/entry.hpp"
#include "base/secrets.hpp"
#include "convert/cache.hpp"

namespace infermeter::tune {

/// Refuses a folder in which `--keep` would replace a file that it did not write, or that
/// has been changed since.
void require_keep_folder(const std::string& folder);

/// Writes what is needed to ship `chosen`, whose row in the result is `row`. Returns the files.
[[nodiscard]] std::vector<std::string> fill_keep_folder(const TunePlan& plan, const Entry& chosen,
                                                        const ContenderResult& row,
                                                        const convert::Artefact& model,
                                                        const Secrets& secrets);

}  // namespace infermeter::tune
