#include "report/formats.hpp"

#include <array>

#include "core/text.hpp"
#include "io/result_file.hpp"
#include "report/op_costs.hpp"
#include "report/terminal.hpp"

namespace infermeter {
namespace {

constexpr std::array formats{
    Format{"op-costs", "", render_op_costs, true},
    Format{"json", ".json", format_result},
    Format{"text", ".txt",
           [](const Result& result) { return render_tables(result) + render_warnings(result); }},
};

}  // namespace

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
    if (!format.extension.empty() && lower(text).ends_with(format.extension))
      return {&format, text};
  }
  reject("cannot tell a format for --output '{}'; use one of these prefixes or extensions: {}",
         text, join(choices, ", "));
}

}  // namespace infermeter
