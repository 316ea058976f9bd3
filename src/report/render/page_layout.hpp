#pragma once

#include "formats/archive.hpp"
#include "report/render/layouts.hpp"

namespace infermeter {

/// Returns what `table` in html/dom.js draws, or null for an empty table.
[[nodiscard]] inline Json page_layout(const Table& table) {
  Json shown = Json::array();
  for (const PrintableColumn& column : filled_columns(table))
    shown.push_back(Json::array({column.heading, column.is_numeric(), column.cells}));
  if (shown.empty()) return nullptr;
  Json data{{"title", table.title}};
  data["columns"] = std::move(shown);
  return data;
}

}  // namespace infermeter
