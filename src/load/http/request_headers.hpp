#pragma once

#include <string>

#include "base/secrets.hpp"
#include "load/client.hpp"

namespace infermeter::load {

struct Headers {
  std::string lines;
  std::string key_variable;  ///< It names the environment variable whose key they hold, if any.
};

/// Returns the headers of every request on `route`, but for its length. Credentials that are not in
/// the command line are added to `secrets`.
[[nodiscard]] Headers headers_for(const LoadPlan& plan, const Route& route, Secrets& secrets);

}  // namespace infermeter::load
