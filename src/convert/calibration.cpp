#include "convert/calibration.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include <fmt/format.h>

#include "base/limits.hpp"

namespace infermeter::convert {
namespace {

/// With fewer rows, a quarter of them is too few to calibrate on.
constexpr std::int64_t least_rows_to_split = 64;

using RowOrder = std::shared_ptr<const std::vector<std::int64_t>>;

/// Returns a source of the rows that `order` lists. A shorter file repeats, as it does in a batch.
InputSource in_order(const InputSource& source, const RowOrder& order) {
  TensorInfo info = source.info;
  info.shape[0] = std::ssize(*order);
  return {info, [source, order, info](std::int64_t first, std::int64_t count) {
            Tensor rows{info};
            rows.info.shape[0] = count;
            rows.data.reserve(static_cast<std::size_t>(rows.info.bytes()));
            for (std::int64_t i = first; i < first + count; ++i) {
              const Tensor row =
                  source.read((*order)[static_cast<std::size_t>(i)] % source.rows(), 1);
              rows.data.insert(rows.data.end(), row.data.begin(), row.data.end());
            }
            return rows;
          }};
}

template <class Item>
void reorder(std::vector<Item>& items, const std::vector<std::int64_t>& order) {
  if (items.empty()) return;
  std::vector<Item> moved;
  moved.reserve(order.size());
  for (const std::int64_t row : order)
    moved.push_back(std::move(items[static_cast<std::size_t>(row)]));
  items = std::move(moved);
}

/// Returns the files from which `count` rows can be taken, or none if some case would then lack a
/// batch, or its files' rows would no longer belong together.
std::set<std::string> files_to_split(std::span<const ResolvedInputs> cases, std::int64_t count) {
  const std::int64_t total = cases[0].rows;
  std::set<std::string> files;
  for (const ResolvedInputs& inputs : cases) {
    if (inputs.rows != total || inputs.items > total - count) return {};
    for (const InputRecipe& recipe : inputs.recipes) {
      if (!recipe.has_rows || recipe.source->rows() == 1) continue;
      if (recipe.source->rows() != total) return {};
      files.insert(recipe.source->info.name);
    }
  }
  return files;
}

}  // namespace

Calibration choose_calibration(std::span<const ResolvedInputs> cases) {
  const ResolvedInputs& first = cases[0];
  Calibration calibration{first.rows};
  if (first.rows == 0) return calibration;
  double row_bytes = 1;
  for (const InputRecipe& recipe : first.recipes) {
    if (recipe.has_rows)
      row_bytes += recipe.source->info.bytes() /
                   static_cast<double>(std::max<std::int64_t>(recipe.source->rows(), 1));
  }
  const std::int64_t most =
      std::clamp<std::int64_t>(static_cast<std::int64_t>(limits::calibration_bytes / row_bytes), 1,
                               limits::calibration_rows);
  std::int64_t count = std::min(first.rows / 4, most);
  // The rows that move need names, so there may be no more of them than `--data` may have.
  if (first.rows >= least_rows_to_split && std::cmp_less_equal(first.rows, limits::data_rows))
    calibration.files = files_to_split(cases, count);
  if (!calibration.is_kept_apart()) count = std::min(first.rows, std::max(most, first.items));
  // One row is taken from each equal stretch. Its place there turns, since classes may alternate.
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t start = i * first.rows / count;
    calibration.rows.push_back(start + (i % (((i + 1) * first.rows / count) - start)));
  }
  return calibration;
}

Tensor calibration_input(InputRecipe recipe, const Calibration& calibration, std::uint64_t seed) {
  if (recipe.has_rows && recipe.source->rows() > 0) {
    recipe.source = std::make_shared<InputSource>(
        in_order(*recipe.source, std::make_shared<std::vector<std::int64_t>>(calibration.rows)));
  }
  if (recipe.source != nullptr) recipe.info.shape = recipe.source->info.shape;
  return make_input(recipe, seed);
}

void select_rows(const std::vector<std::int64_t>& order, std::int64_t total,
                 const std::set<std::string>& names, InputFiles& files, InputRows& rows) {
  const auto shared = std::make_shared<std::vector<std::int64_t>>(order);
  for (const std::string& file : names) files.at(file) = in_order(files.at(file), shared);
  if (std::ssize(rows.names) != total) rows = {};
  reorder(rows.labels, order);
  reorder(rows.names, order);
  rows.origins = order;
  if (!rows.names.empty()) return;
  for (const std::int64_t row : order)
    rows.names.push_back(fmt::format("{} row {}", *names.begin(), row));
}

void keep_apart(const Calibration& calibration, InputFiles& files, InputRows& rows) {
  std::vector<std::int64_t> order;
  for (std::int64_t row = 0; row < calibration.total; ++row) {
    if (!std::ranges::binary_search(calibration.rows, row)) order.push_back(row);
  }
  order.insert(order.end(), calibration.rows.begin(), calibration.rows.end());
  select_rows(order, calibration.total, calibration.files, files, rows);
  rows.calibration = std::ssize(calibration.rows);
}

}  // namespace infermeter::convert
