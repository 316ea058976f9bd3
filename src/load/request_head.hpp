#pragma once

#include <string>

#include "base/secrets.hpp"
#include "load/client.hpp"
#include "plan/load_plan.hpp"

namespace infermeter::load {

struct Headers {
  std::string lines;
  std::string key_variable;  ///< The environment variable whose key they hold, if any.
};

/// The headers of every request on `route`, but for its length. Credentials that are not in the
/// command line are added to `secrets`.
[[nodiscard]] Headers headers_for(const LoadPlan& plan, const Route& route, Secrets& secrets);

/// The path up to and including "/v1", however much of an endpoint's path the user typed.
[[nodiscard]] std::string api_root(std::string path);

}  // namespace infermeter::load
