#include "report/tables/result_sheets.hpp"

#include "base/spelling.hpp"

namespace infermeter {

Sheet gate_sheet(std::span<const CaseGate> gates) {
  Sheet sheet("", {"outcome", "gate", "case", "contender", "finding"});
  for (const auto& [one, gate] : gates) {
    sheet.add_row();
    sheet.set("outcome", name_of(gate->outcome));
    sheet.set("gate", gate->gate);
    if (one->name != "default") sheet.set("case", one->name);
    sheet.set("contender", gate->contender);
    sheet.set("finding", gate->message);
  }
  return sheet;
}

Sheet contrast_sheet(const Contrast& contrast) {
  Sheet sheet("What differs between the two sides", {"what", "before", "after"});
  for (const Difference& difference : contrast.environment) {
    sheet.add_row();
    sheet.set("what", difference.what);
    sheet.set("before", difference.before);
    sheet.set("after", difference.after);
  }
  return sheet;
}

Sheet unmatched_sheet(const Contrast& contrast) {
  Sheet sheet("Cases on one side only", {"case", "only"});
  for (const auto& [side, names] :
       {std::pair{"before", &contrast.only_before}, {"after", &contrast.only_after}}) {
    for (const std::string& name : *names) {
      sheet.add_row();
      sheet.set("case", name);
      sheet.set("only", side);
    }
  }
  return sheet;
}

}  // namespace infermeter
