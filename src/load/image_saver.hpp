#pragma once

#include "base/secrets.hpp"
#include "load/request_stats.hpp"

namespace infermeter::load {

/// For `--save-images`: writes a reply's images into its contender's folder, numbered by request.
void save_images(const LoadPlan& plan, const RequestPlace& place, const Reply& reply,
                 const Secrets& secrets);

}  // namespace infermeter::load
