#pragma once

#include <vector>

#include "measure/backend.hpp"

namespace infermeter::ort {

/// The runtime accepts any `session.NAME`, and ignores those that it does not know. This refuses
/// one that is a misspelling, and returns a warning for each other that the library seems to lack.
[[nodiscard]] std::vector<Warning> check_session_keys(const BackendSpec& spec);

}  // namespace infermeter::ort
