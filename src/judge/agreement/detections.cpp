#include "judge/agreement/detections.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "judge/agreement/closeness.hpp"
#include "judge/agreement/pairing.hpp"

namespace infermeter {
namespace {

/// This views an output as one line of attributes for each box.
class BoxTable {
 public:
  /// Returns nothing unless the output is one matrix of numbers.
  static std::optional<BoxTable> of(const Tensor& output, bool attributes_first = false) {
    Shape shape = output.info.shape;
    while (shape.size() > 2 && shape[0] == 1) shape.erase(shape.begin());
    if (shape.size() == 1) shape.insert(shape.begin(), 1);
    if (output.content != Content::numbers || shape.size() != 2 ||
        scalars_of(output.info.dtype) > 1)
      return std::nullopt;
    return BoxTable(output, static_cast<std::size_t>(shape[attributes_first ? 1 : 0]),
                    static_cast<std::size_t>(shape[attributes_first ? 0 : 1]), attributes_first);
  }

  [[nodiscard]] std::size_t boxes() const { return boxes_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] double at(std::size_t box, std::size_t attribute) const {
    return output_->get(attributes_first_ ? (attribute * boxes_) + box
                                          : (box * width_) + attribute);
  }
  /// Tells whether the attributes from `first` up to `end` pass `test` in every box. NaN passes.
  template <class Test>
  [[nodiscard]] bool all(std::size_t first, std::size_t end, Test test) const {
    for (std::size_t attribute = first; attribute < end; ++attribute) {
      for (std::size_t box = 0; box < boxes_; ++box) {
        if (const double value = at(box, attribute); !std::isnan(value) && !test(value))
          return false;
      }
    }
    return true;
  }
  [[nodiscard]] bool has_scores(std::size_t first, std::size_t end) const {
    return all(first, end, [](double value) { return value >= 0 && value <= 1; });
  }
  [[nodiscard]] bool is_in_pixels() const {
    return !all(0, 4, [](double value) { return value <= 2; });
  }
  [[nodiscard]] bool has_corners() const {
    for (std::size_t box = 0; box < boxes_; ++box) {
      if (at(box, 2) < at(box, 0) || at(box, 3) < at(box, 1)) return false;
    }
    return true;
  }
  [[nodiscard]] std::size_t best(std::size_t box, std::size_t first, std::size_t end) const {
    std::size_t found = first;
    for (std::size_t i = first + 1; i < end; ++i) found = at(box, i) > at(box, found) ? i : found;
    return found;
  }
  [[nodiscard]] std::array<double, 4> corners(std::size_t box, bool centred) const {
    const std::array v{at(box, 0), at(box, 1), at(box, 2), at(box, 3)};
    if (!centred) return v;
    return {v[0] - (v[2] / 2), v[1] - (v[3] / 2), v[0] + (v[2] / 2), v[1] + (v[3] / 2)};
  }

 private:
  BoxTable(const Tensor& output, std::size_t boxes, std::size_t width, bool attributes_first)
      : output_(&output), boxes_(boxes), width_(width), attributes_first_(attributes_first) {}

  const Tensor* output_;
  std::size_t boxes_;
  std::size_t width_;
  bool attributes_first_;
};

/// This is the form of an output that holds boxes and scores together, as YOLO's do.
struct JointForm {
  enum class Kind : std::uint8_t {
    suppressed,  ///< A box has its corners, a score and a class.
    classes,     ///< It has four coordinates, and a score for each class.
    objectness,  ///< It also has one score for all classes, before those.
  };
  Kind kind;
  bool attributes_first = false;
  bool centred = false;
};

/// Where a score for all classes sorts out the background, even that has a likely class.
bool has_objectness(const BoxTable& table) {
  if (table.width() < 6) return false;
  std::size_t likely = 0;
  for (std::size_t box = 0; box < table.boxes(); ++box) {
    const double score = table.at(box, table.best(box, 5, table.width()));
    likely += score > 0.1 && table.at(box, 4) < 0.05 ? 1U : 0U;
  }
  return 2 * likely > table.boxes();
}

std::optional<JointForm> joint_form(const Tensor& output) {
  if (!is_float(output.info.dtype)) return std::nullopt;
  const auto lines = BoxTable::of(output);
  if (!lines) return std::nullopt;
  if (lines->width() == 6 && lines->has_scores(4, 5) && lines->has_corners() &&
      lines->all(5, 6, [](double value) { return value == std::floor(value); }))
    return JointForm{JointForm::Kind::suppressed};
  const bool wide = lines->width() > lines->boxes();
  for (const bool attributes_first : {wide, !wide}) {
    const BoxTable table = *BoxTable::of(output, attributes_first);
    if (table.width() < 5 || !table.has_scores(4, table.width()) ||
        (!table.is_in_pixels() && table.boxes() <= 10 * table.width()))
      continue;
    const bool objectness = !attributes_first && has_objectness(table);
    return JointForm{objectness ? JointForm::Kind::objectness : JointForm::Kind::classes,
                     attributes_first, !table.has_corners()};
  }
  return std::nullopt;
}

std::vector<Detection> read_joint(const BoxTable& table, const JointForm& form) {
  std::vector<Detection> found;
  for (std::size_t box = 0; box < table.boxes(); ++box) {
    Detection& one =
        found.emplace_back(Detection{table.corners(box, form.centred), table.at(box, 4)});
    if (form.kind == JointForm::Kind::suppressed) {
      one.label = table.at(box, 5);
      continue;
    }
    const std::size_t first = form.kind == JointForm::Kind::objectness ? 5 : 4;
    const std::size_t best = table.best(box, first, table.width());
    one.score = table.at(box, best) * (first == 5 ? one.score : 1);
    one.label = static_cast<double>(best - first);
  }
  return found;
}

/// These outputs hold boxes, scores and classes apart, as torchvision's and DETR's do.
struct SplitOutputs {
  const Tensor* boxes = nullptr;
  const Tensor* scores = nullptr;  ///< It has one score for a box, or one for each class.
  const Tensor* labels = nullptr;
};

struct SplitForm {
  enum class Scores : std::uint8_t { as_given, sigmoid, softmax };
  Scores scores = Scores::as_given;
  bool centred = false;
};

std::size_t boxes_in(const Tensor& output) { return output.scalars() / 4; }

std::string_view folder_of_name(const Tensor& output) {
  return std::string_view(output.info.name).substr(0, output.info.name.rfind('.') + 1);
}

/// Returns the table of each box's scores for several classes, if `scores` is that.
std::optional<BoxTable> class_table(const Tensor& scores, std::size_t boxes) {
  const auto table = BoxTable::of(scores);
  return table && table->boxes() == boxes && table->width() > 1 ? table : std::nullopt;
}

std::optional<SplitOutputs> split_outputs(const Tensor& boxes, std::span<const Tensor> outputs) {
  const auto table = BoxTable::of(boxes);
  if (!table || table->width() != 4 || !is_float(boxes.info.dtype) ||
      is_named(boxes, {"logit", "score"}))
    return std::nullopt;
  SplitOutputs found{&boxes};
  for (const Tensor& output : outputs) {
    if (&output == &boxes || output.content != Content::numbers ||
        folder_of_name(output) != folder_of_name(boxes) ||
        is_named(output, {"num", "hidden", "box"}))
      continue;
    const bool one_each = output.scalars() == table->boxes();
    const bool whole = !is_float(output.info.dtype) || is_named(output, {"label", "classes"});
    if (one_each && whole) {
      if (found.labels == nullptr) found.labels = &output;
    } else if (found.scores == nullptr && (one_each || class_table(output, table->boxes()))) {
      found.scores = &output;
    }
  }
  if (found.scores == nullptr && !is_named(boxes, {"box"})) return std::nullopt;
  return found;
}

/// DETR's last class means that there is no object, and wins in most boxes. Its successors give
/// each class a logit of its own.
SplitForm split_form(const SplitOutputs& outputs) {
  SplitForm form{.centred = is_named(*outputs.boxes, {"pred_boxes"}) ||
                            !BoxTable::of(*outputs.boxes)->has_corners()};
  if (outputs.scores == nullptr) return form;
  const auto table = class_table(*outputs.scores, boxes_in(*outputs.boxes));
  if (!table || table->has_scores(0, table->width())) return form;
  std::size_t empty = 0;
  for (std::size_t box = 0; box < table->boxes(); ++box) {
    const std::size_t last = table->width() - 1;
    empty += table->best(box, 0, last + 1) == last && table->at(box, last) > 0 ? 1U : 0U;
  }
  form.scores =
      4 * empty > table->boxes() ? SplitForm::Scores::softmax : SplitForm::Scores::sigmoid;
  return form;
}

std::vector<Detection> read_split(const SplitOutputs& outputs, const SplitForm& form) {
  const BoxTable boxes = *BoxTable::of(*outputs.boxes);
  const bool by_class = outputs.scores != nullptr && class_table(*outputs.scores, boxes.boxes());
  std::vector<Detection> found;
  for (std::size_t box = 0; box < boxes.boxes(); ++box) {
    Detection& one = found.emplace_back(Detection{boxes.corners(box, form.centred)});
    if (outputs.labels != nullptr) one.label = outputs.labels->get(box);
    if (!by_class) {
      if (outputs.scores != nullptr) one.score = outputs.scores->get(box);
      continue;
    }
    const BoxTable classes = *BoxTable::of(*outputs.scores);
    const bool softmax = form.scores == SplitForm::Scores::softmax;
    const std::size_t best = classes.best(box, 0, classes.width() - (softmax ? 1 : 0));
    const double top = classes.at(box, best);
    double sum = softmax ? 0 : 1 + std::exp(-top);
    for (std::size_t i = 0; softmax && i < classes.width(); ++i)
      sum += std::exp(classes.at(box, i) - top);
    one.score = form.scores == SplitForm::Scores::as_given ? top : 1 / sum;
    one.label = static_cast<double>(best);
  }
  return found;
}

bool has_nan(const Tensor* output) {
  return output != nullptr &&
         std::ranges::any_of(values_of(*output), [](double value) { return std::isnan(value); });
}

Detections unmatched_form(const Tensor& output) {
  return {.fault = fmt::format("it has nothing of the form of output '{}'", output.info.name)};
}

Detections with_nan(const Tensor& output) {
  return {.fault = fmt::format("the detections of output '{}' hold NaN", output.info.name)};
}

Detections pair_split(const SplitOutputs& theirs, const RowOutputs& row) {
  const auto partner = [&](const Tensor* output) {
    return output != nullptr ? partner_of(*output, row.baseline, row.contender) : nullptr;
  };
  const SplitOutputs own{partner(theirs.boxes), partner(theirs.scores), partner(theirs.labels)};
  const auto boxes = own.boxes != nullptr ? BoxTable::of(*own.boxes) : std::nullopt;
  if (!boxes || boxes->width() != 4) return unmatched_form(*theirs.boxes);
  const auto one_each = [&](const Tensor* output) {
    return output != nullptr && output->scalars() == boxes->boxes();
  };
  if (theirs.labels != nullptr && !one_each(own.labels)) return unmatched_form(*theirs.labels);
  if (theirs.scores != nullptr && !one_each(own.scores) &&
      (own.scores == nullptr || !class_table(*own.scores, boxes->boxes())))
    return unmatched_form(*theirs.scores);
  if (std::ranges::any_of(std::array{theirs.boxes, theirs.scores, own.boxes, own.scores}, has_nan))
    return with_nan(*own.boxes);
  const SplitForm form = split_form(theirs);
  return {read_split(theirs, form), read_split(own, form),
          theirs.scores != nullptr && theirs.scores->scalars() > boxes_in(*theirs.boxes)};
}

Detections pair_joint(const Tensor& output, const JointForm& form, const RowOutputs& row) {
  const BoxTable theirs = *BoxTable::of(output, form.attributes_first);
  const Tensor* partner = partner_of(output, row.baseline, row.contender);
  const auto own =
      partner != nullptr ? BoxTable::of(*partner, form.attributes_first) : std::nullopt;
  if (!own || own->width() != theirs.width()) return unmatched_form(output);
  if (has_nan(&output) || has_nan(partner)) return with_nan(*partner);
  return {read_joint(theirs, form), read_joint(*own, form),
          form.kind != JointForm::Kind::suppressed};
}

}  // namespace

std::vector<Detections> read_detections(const RowOutputs& row) {
  std::vector<Detections> images;
  for (const Tensor& output : row.baseline) {
    if (const auto outputs = split_outputs(output, row.baseline))
      images.push_back(pair_split(*outputs, row));
  }
  if (!images.empty()) return images;
  for (const Tensor& output : row.baseline) {
    if (const auto form = joint_form(output)) images.push_back(pair_joint(output, *form, row));
  }
  return images;
}

bool holds_detections(const Tensor& output) {
  // Other outputs could pass for a few boxes by chance.
  constexpr std::size_t least_boxes = 16;
  const auto form = joint_form(output);
  if (!form) return false;
  const BoxTable table = *BoxTable::of(output, form->attributes_first);
  return table.boxes() >= least_boxes && table.is_in_pixels();
}

}  // namespace infermeter
