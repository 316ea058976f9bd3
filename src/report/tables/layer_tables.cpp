#include "report/tables/layer_tables.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "report/phrases.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

constexpr std::size_t layers_shown = 6;
constexpr std::size_t widest_layer_name = 48;

Seconds change_in(const LayerGroup& group) {
  return group.contender.value_or(Seconds{}) - group.baseline.value_or(Seconds{});
}

/// Long names differ at their ends.
std::string end_of_name(const std::string& name) {
  const std::size_t first_end = std::min(name.find(" + "), name.size());
  const std::size_t from =
      first_end > widest_layer_name - 14 ? name.find('.', first_end - (widest_layer_name - 14)) : 0;
  return ellipsize(from == 0 || from >= first_end ? name : ".." + name.substr(from),
                   widest_layer_name);
}

/// The groups that change most come first, and the others are summed up in a last row.
Table change_table(const char* heading, std::vector<LayerGroup> groups) {
  std::ranges::stable_sort(groups, std::greater{},
                           [](const LayerGroup& group) { return abs(change_in(group)); });
  if (groups.size() > layers_shown + 1) {
    LayerGroup others{fmt::format("{} others", groups.size() - layers_shown), "", Seconds{},
                      Seconds{}};
    for (const LayerGroup& group : std::span(groups).subspan(layers_shown)) {
      *others.baseline += group.baseline.value_or(Seconds{});
      *others.contender += group.contender.value_or(Seconds{});
    }
    groups.resize(layers_shown);
    groups.push_back(std::move(others));
  }
  Table table{
      "", {{heading, Align::left}, {"kind", Align::left}, {"baseline"}, {"contender"}, {"change"}}};
  const auto cell = [](std::optional<Seconds> time) {
    return time ? format_duration(*time) : "no match";
  };
  for (const LayerGroup& group : groups) {
    const Seconds change = change_in(group);
    table.add_row({end_of_name(group.name), group.kind, cell(group.baseline), cell(group.contender),
                   (change < Seconds{} ? "-" : "+") + format_duration(abs(change))});
  }
  return table;
}

std::optional<Seconds> unaccounted_time(const CaseResult& one, const std::string& name) {
  const auto row = std::ranges::find(one.contenders, name, &ContenderResult::name);
  if (row == one.contenders.end() || !row->layers || row->layers->empty()) return std::nullopt;
  return row->layers->back().time;
}

std::vector<LayerGroup> totals_by_kind(std::span<const LayerGroup> groups) {
  std::map<std::string, LayerGroup> totals;
  for (const LayerGroup& group : groups) {
    const std::string kind = group.baseline && group.contender ? group.kind : "(not matched)";
    LayerGroup& total =
        totals.try_emplace(kind, LayerGroup{kind, "", Seconds{}, Seconds{}}).first->second;
    total.baseline = total.baseline.value_or(Seconds{}) + group.baseline.value_or(Seconds{});
    total.contender = total.contender.value_or(Seconds{}) + group.contender.value_or(Seconds{});
  }
  std::vector<LayerGroup> rows;
  rows.reserve(totals.size());
  for (auto& entry : totals) rows.push_back(std::move(entry.second));
  return rows;
}

Paragraphs compared_layers(const CaseResult& one, const Comparison& comparison,
                           const LayerComparison& layers) {
  const LayerGroup outside{"(outside the layers)", "", unaccounted_time(one, comparison.baseline),
                           unaccounted_time(one, comparison.contender)};
  std::vector<LayerGroup> groups = layers.groups;
  std::vector<LayerGroup> kinds = totals_by_kind(groups);
  groups.push_back(outside);
  kinds.push_back(outside);
  Paragraph first{Line{"  ", fmt::format("layers of {} against {}: {}", comparison.contender,
                                         comparison.baseline, describe_matching(comparison))},
                  change_table("layer", std::move(groups))};
  Paragraph second{Line{"  ", "by the kind of the baseline's layer"},
                   change_table("kind", std::move(kinds))};
  if (const std::string jump = describe_error_jump(comparison); !jump.empty())
    second.emplace_back(Line{"  ", jump});
  return {first, second};
}

Paragraphs lone_layers(const ContenderResult& row, std::span<const Layer> layers) {
  Table slowest = layer_table(row);
  slowest.title.clear();
  slowest.rows.resize(std::min(slowest.rows.size(), layers_shown));
  for (Table::Row& line : slowest.rows) {
    line.cells.front() = end_of_name(line.cells.front());
    line.cells.back() = ellipsize(line.cells.back(), widest_layer_name);
  }
  std::map<std::string, Layer> totals;
  for (const Layer& layer : layers) {
    totals[layer.kind].time += layer.time;
    totals[layer.kind].share += layer.share;
  }
  std::vector<std::pair<std::string, Layer>> sorted(totals.begin(), totals.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](auto& kind) { return kind.second.time; });
  sorted.resize(std::min(sorted.size(), layers_shown));
  Table kinds{"", {{"kind", Align::left}, {"time"}, {"share"}}};
  for (const auto& [kind, total] : sorted)
    kinds.add_row({kind, format_duration(total.time), fmt::format("{:.1f}%", 100 * total.share)});
  return {{Line{"  ", "slowest layers of " + row.name}, slowest}, {Line{"  ", "by kind"}, kinds}};
}

std::string describe_error_cause(const ErrorJump& jump) {
  if (jump.cause == ErrorCause::overflow)
    return fmt::format("an overflow: the baseline's values there reach {:.3g}", jump.peak);
  if (jump.cause == ErrorCause::nan)
    return "a NaN, as from an overflow or a division by zero inside that layer";
  if (jump.cause == ErrorCause::saturation) {
    return fmt::format("saturation: its values stop at a bound, and the baseline's reach {:.3g}",
                       jump.peak);
  }
  if (jump.cause == ErrorCause::rounding) return "rounding, to a type too coarse for that layer";
  return jump.cause == ErrorCause::other_values ? "other weights or another computation"
                                                : jump.cause.word();
}

}  // namespace

std::string describe_matching(const Comparison& comparison) {
  if (!comparison.layers) return {};
  const auto [theirs, own] = comparison.layers->matched;
  return fmt::format("{:.0f}% of its time in layers is matched, and {:.0f}% of the baseline's",
                     100 * own, 100 * theirs);
}

std::string describe_error_jump(const Comparison& comparison) {
  if (!comparison.layers || !outputs_differ(comparison)) return {};
  if (comparison.layers->errors.empty())
    return "The two sides show no tensors in common, so the error cannot be placed.";
  const std::optional<ErrorJump>& jump = comparison.layers->jump;
  if (!jump) return "The error does not jump at any one layer that both sides show.";
  return fmt::format("The error jumps at {}, from {:.2g} to {}. The likely cause is {}.",
                     jump->layer, jump->before,
                     jump->error ? describe_error(jump->error) : "values that are not finite",
                     describe_error_cause(*jump));
}

Table layer_table(const ContenderResult& row) {
  Table table{"Layers of " + row.name,
              {{"layer", Align::left},
               {"kind", Align::left},
               {"time"},
               {"share"},
               {"kernels", Align::left}}};
  std::vector<Layer> layers = row.layers.value_or(std::vector<Layer>{});
  std::ranges::stable_sort(layers, std::greater{}, &Layer::time);
  for (const Layer& layer : layers) {
    std::vector<std::string> kernels = layer.kernels.value_or(std::vector<std::string>{});
    for (std::string& kernel : kernels) kernel = short_kernel_name(kernel);
    table.add_row({layer.name, layer.kind, format_duration(layer.time),
                   fmt::format("{:.1f}%", 100 * layer.share), join(kernels, ", ")});
  }
  return table;
}

Paragraphs layer_paragraphs(const CaseResult& one) {
  Paragraphs all;
  const auto add = [&](Paragraphs more) { std::ranges::move(more, std::back_inserter(all)); };
  for (const Comparison& comparison : one.comparisons) {
    if (comparison.layers) add(compared_layers(one, comparison, *comparison.layers));
  }
  if (!all.empty()) return all;
  for (const ContenderResult& row : one.contenders) {
    if (row.layers) add(lone_layers(row, *row.layers));
  }
  return all;
}

}  // namespace infermeter
