#include "report/render/terminal.hpp"

#include "report/render/layouts.hpp"
#include "report/render/terminal_text.hpp"
#include "report/tables/paragraphs.hpp"

namespace infermeter {

std::string render_tables(const Result& result, std::size_t width) {
  return terminal_layout(result_paragraphs(result), width);
}

std::string render_warnings(const Result& result, std::size_t width) {
  std::string text;
  for (const SharedWarning& shared : gather_warnings(result, true))
    text += wrap("note: ", shared.sentence() + " [" + shared.warning->code.word() + "]", width);
  return text;
}

std::string source_heading(Sources sources, const Source& source) {
  if (sources.size() < 2) return {};
  const Result& result = *source.result;
  return wrap("== ", fmt::format("{}  {}  {}", source.label, result.started, hardware_text(result)),
              default_width) +
         "$ " + command_text(result) + "\n\n";
}

}  // namespace infermeter
