// This is the rule for detectors: `boxes`.

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/limits.hpp"
#include "judge/agreement/detections.hpp"

namespace infermeter {
namespace {

/// A box of this score needs a partner. That is a little above the 0.25 at which detectors usually
/// cut their lists, so that a box on the edge may come and go.
constexpr double confident_score = 0.3;
constexpr double score_allowance = 0.2;
constexpr double least_overlap = 0.5;

/// Returns the intersection over the union.
double overlap_of(const Detection& a, const Detection& b) {
  const auto& p = a.corners;
  const auto& q = b.corners;
  if (p == q) return 1;
  const auto area = [](double left, double top, double right, double bottom) {
    return std::max(right - left, 0.0) * std::max(bottom - top, 0.0);
  };
  const double shared =
      area(std::max(p[0], q[0]), std::max(p[1], q[1]), std::min(p[2], q[2]), std::min(p[3], q[3]));
  const double either = area(p[0], p[1], p[2], p[3]) + area(q[0], q[1], q[2], q[3]) - shared;
  return either > 0 ? shared / either : 0;
}

/// Returns the best of the confident `boxes` that has no partner among `others`. Both are sorted.
const Detection* box_without_partner(std::span<const Detection> boxes,
                                     std::span<const Detection> others, bool raw) {
  std::vector<bool> taken(others.size());
  for (const Detection& box : boxes.first(std::min(boxes.size(), limits::detections))) {
    if (box.score < confident_score) break;
    std::optional<std::size_t> partner;
    double best = least_overlap;
    for (std::size_t i = 0; i < others.size() && others[i].score >= box.score - score_allowance;
         ++i) {
      if (taken[i] || others[i].label != box.label) continue;
      if (const double overlap = overlap_of(box, others[i]); overlap >= best) {
        best = overlap;
        partner = i;
        if (raw) break;
      }
    }
    if (!partner) return &box;
    taken[*partner] = !raw;
  }
  return nullptr;
}

RowVerdict match_boxes(Detections& image) {
  if (image.fault) return plainly_wrong(*image.fault);
  for (auto* side : {&image.baseline, &image.contender})
    std::ranges::stable_sort(*side, std::greater{}, &Detection::score);
  const Detection* lost = box_without_partner(image.baseline, image.contender, image.raw);
  const Detection* box =
      lost != nullptr ? lost : box_without_partner(image.contender, image.baseline, image.raw);
  if (box == nullptr) {
    return {.agrees = true,
            .proves = !image.baseline.empty() && image.baseline[0].score >= confident_score};
  }
  return {false, box->score,
          fmt::format("{} box of class {:g} at [{:.4g}], with a score of {:.2f}, has no match",
                      lost != nullptr ? "the baseline's" : "its", box->label,
                      fmt::join(box->corners, ", "), box->score)};
}

}  // namespace

RowVerdict same_boxes(const RowOutputs& row) {
  std::vector<Detections> images = read_detections(row);
  if (images.empty()) reject_rule("boxes", "boxes with their scores", row.baseline);
  bool proves = false;
  for (Detections& image : images) {
    RowVerdict verdict = match_boxes(image);
    if (!verdict.agrees) return verdict;
    proves = proves || verdict.proves;
  }
  return {.agrees = true, .proves = proves};
}

}  // namespace infermeter
