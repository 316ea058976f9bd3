#include "report/html/load_data.hpp"

#include "model/lookups.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

Json reply_data(const std::string& side, const ShownReply& reply) {
  Json data{{"side", printable(side)}};
  if (reply.picture) data["picture"] = *reply.picture;
  std::vector<std::string> lines = split(reply.text.value_or(""), '\n');
  for (std::string& line : lines) line = printable(line);
  data["text"] = join(lines, "\n");
  return data;
}

}  // namespace

void add_load_data(const ContenderResult& row, Json& data) {
  if (!row.requests) return;
  for (const auto& [name, metric] : row.metrics) data["tails"][printable(name)] = metric.p95;
  if (!row.capacity) return;
  data["capacity"] = {{"rate", row.capacity->rate.value_or(0)},
                      {"trials", to_document(row.capacity->trials)}};
}

void add_load_data(const CaseResult& one, Json& data) {
  if (one.slo)
    data["slo"] = {{"limits", to_document(one.slo->limits)}, {"attainment", one.slo->attainment}};
  for (const Comparison& comparison : one.comparisons) {
    if (!speaks_for_outputs(comparison) || !comparison.outputs || !comparison.outputs->worst_rows)
      continue;
    for (const WorstRow& row : *comparison.outputs->worst_rows) {
      if (!row.baseline || !row.contender) continue;
      data["pairs"].push_back(
          {{"title", printable(row.name + ": " + row.reason)},
           {"replies", Json::array({reply_data(comparison.baseline, *row.baseline),
                                    reply_data(comparison.contender, *row.contender)})}});
    }
  }
}

}  // namespace infermeter
