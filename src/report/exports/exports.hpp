#pragma once

#include <string>

#include "plan/load_plan.hpp"
#include "report/sources.hpp"

// Results in the forms that other programs read; docs/report.md describes each.
namespace infermeter {

[[nodiscard]] std::string render_markdown(Sources sources);
[[nodiscard]] std::string render_csv(Sources sources);
[[nodiscard]] std::string render_junit(Sources sources);
/// Google Benchmark's JSON.
[[nodiscard]] std::string render_gbench(Sources sources);
/// The list that `clip_backends.py` writes.
[[nodiscard]] std::string render_clip_backends(Sources sources);
/// The object that `image_ab.py` writes.
[[nodiscard]] std::string render_image_ab(Sources sources);

/// Refuses a plan whose result `render_image_ab` would refuse.
void require_image_ab_plan(const LoadPlan& plan);

}  // namespace infermeter
