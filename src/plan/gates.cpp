#include "plan/gates.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/figures.hpp"

namespace infermeter {
namespace {

template <class Table>
const typename Table::value_type* row_named(const Table& table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Table::value_type::name);
  return found != table.end() ? &*found : nullptr;
}

std::vector<std::string> names_in(const auto&... tables) {
  std::vector<std::string> names;
  const auto add = [&](const auto& row) { names.emplace_back(row.name); };
  (std::ranges::for_each(tables, add), ...);
  return names;
}

/// Finds the figure that `name` stands for, and returns its unit.
Unit read_figure(const std::string& name, const std::string& what, Assertion& assertion) {
  assertion.row_figure = row_named(row_figures, name);
  if (assertion.row_figure != nullptr) return assertion.row_figure->unit;
  const auto dot = name.find('.');
  const bool lone_metric = row_named(metric_table, name) != nullptr;
  assertion.metric = lone_metric || dot != std::string::npos ? name.substr(0, dot) : "latency";
  const MetricInfo* metric = row_named(metric_table, assertion.metric);
  if (metric == nullptr) {
    reject("{}: unknown metric '{}'; {}", what, assertion.metric,
           suggest(assertion.metric, names_in(metric_table)));
  }
  const std::string figure = lone_metric ? "median" : name.substr(dot + 1);
  assertion.metric_figure = row_named(metric_figures, figure);
  if (assertion.metric_figure == nullptr) {
    reject("{}: unknown figure '{}'; {}", what, figure,
           suggest(figure, names_in(metric_figures, row_figures)));
  }
  return metric->unit;
}

double read_limit(std::string_view text, const Unit& unit, const std::string& what) {
  if (unit.kind == Unit::Kind::time) {
    // A bare 20 would mean seconds, and pass whatever was meant by it.
    if (to_number(text)) reject("{}: give {} a unit, such as ms or s", what, text);
    return parse_duration(text, what).count();
  }
  if (unit.kind == Unit::Kind::size) return static_cast<double>(parse_size(text, what));
  if (unit.kind == Unit::Kind::share) return parse_share(text, what);
  if (unit.kind == Unit::Kind::energy) {
    const std::string typed = replace_all(text, "uJ", "µJ");
    for (const auto& [symbol, joules] : energy_scales) {
      if (!typed.ends_with(symbol)) continue;
      const auto number = to_number(trim(typed.substr(0, typed.size() - symbol.size())));
      if (number && std::isfinite(*number * joules)) return *number * joules;
    }
    reject("{}: '{}' is not an energy such as 2J or 50mJ", what, text);
  }
  const std::string_view symbol = unit.symbol.empty() ? "x" : unit.symbol;
  const auto number =
      to_number(text.ends_with(symbol) ? text.substr(0, text.size() - symbol.size()) : text);
  if (!number) reject("{}: '{}' is not a number", what, text);
  return *number;
}

}  // namespace

Assertion parse_assertion(std::string_view text) {
  Assertion assertion;
  assertion.text = trim(text);
  const std::string what = fmt::format("--assert '{}'", assertion.text);
  const auto sign = text.find_first_of("<>");
  if (sign == std::string_view::npos)
    reject("{}: expected a limit such as 'p95<20ms'; a shell needs the quotes", what);
  assertion.below = text[sign] == '<';
  assertion.or_equal = text.substr(sign + 1).starts_with('=');
  const Unit unit = read_figure(lower(trim(text.substr(0, sign))), what, assertion);
  assertion.limit = read_limit(trim(text.substr(sign + (assertion.or_equal ? 2 : 1))), unit, what);
  return assertion;
}

}  // namespace infermeter
