#include "app/output_formats.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "formats/result_file.hpp"
#include "report/render/terminal.hpp"

namespace infermeter {
namespace {

std::string write_result_json(Sources sources) {
  if (sources.size() != 1)
    reject("a json result holds one run, with one environment and command; use csv or html");
  return format_result(*sources[0].result);
}

std::string write_plain_text(Sources sources) {
  std::vector<std::string> blocks;
  for (const Source& source : sources) {
    blocks.push_back(source_heading(sources, source) + render_tables(*source.result) +
                     render_warnings(*source.result));
  }
  return join(blocks, "\n");
}

}  // namespace

// This declares `std::string function(Sources)`, which another file defines in this namespace, and
// calls it. So an export needs no header, and is added with its file and one line below.
#define DEFINED_ELSEWHERE(function) \
  [](Sources sources) {             \
    std::string function(Sources);  \
    return function(sources);       \
  }

constexpr std::array formats{
    Format{"html", ".html", DEFINED_ELSEWHERE(render_page)},
    Format{"json", ".json", write_result_json},
    Format{"text", ".txt", write_plain_text},
    Format{"markdown", ".md", DEFINED_ELSEWHERE(render_markdown)},
    Format{"csv", ".csv", DEFINED_ELSEWHERE(render_csv)},
    Format{"junit", ".xml", DEFINED_ELSEWHERE(render_junit)},
    Format{"gbench", "", DEFINED_ELSEWHERE(render_gbench)},
    Format{"clip-backends", "", DEFINED_ELSEWHERE(render_clip_backends), CaseKind::run},
    Format{"image-ab", "", DEFINED_ELSEWHERE(render_image_ab), CaseKind::load},
    Format{"op-costs", "", DEFINED_ELSEWHERE(render_op_costs), CaseKind::ops, true},
};

#undef DEFINED_ELSEWHERE

std::string Format::render(Sources sources) const {
  for (const Source& source : sources) {
    // A log passes over results of other kinds, and itself refuses to be empty.
    if (!kind || appends ||
        std::ranges::count(source.result->cases, OpenEnum(*kind), &CaseResult::kind) > 0)
      continue;
    reject("{} holds cases of `infermeter {}`, and {} has none", name, name_of(*kind),
           source.label.empty() ? "this result" : source.label);
  }
  return write(sources);
}

void Format::require_command(std::string_view command) const {
  const bool one_kind = command == "run" || command == "ops" || command == "load";
  if (one_kind && kind && command != name_of(*kind))
    reject("--output {}: holds results of `infermeter {}`, not of `{}`", name, name_of(*kind),
           command);
}

Destination parse_destination(const std::string& text) {
  std::vector<std::string> choices;
  for (const Format& format : formats) {
    const std::string prefix = fmt::format("{}:", format.name);
    if (text == prefix) reject("--output {}: a file must follow the format", text);
    if (text.starts_with(prefix)) return {&format, text.substr(prefix.size())};
    choices.push_back(format.extension.empty() ? prefix
                                               : fmt::format("{} ({})", prefix, format.extension));
  }
  for (const Format& format : formats) {
    if (!format.extension.empty() && has_extension(text, format.extension)) return {&format, text};
  }
  reject("cannot tell a format for --output '{}'; use one of these prefixes or extensions: {}",
         text, join(choices, ", "));
}

}  // namespace infermeter
