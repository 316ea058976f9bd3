#pragma once

#include "plan/load_plan.hpp"

namespace infermeter {

/// Refuses, before anything is measured, a plan whose result the `image-ab` format cannot hold.
void require_image_ab_plan(const LoadPlan& plan);

}  // namespace infermeter
