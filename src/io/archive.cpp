#include "io/archive.hpp"

#include "core/limits.hpp"

namespace infermeter {

Json parse_json(std::string_view text, const std::string& where) {
  // Counted beforehand: the parser copes with any depth, but copying and printing a value recurse.
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (quoted && text[i] == '\\') ++i;
    if (quoted) continue;
    if (text[i] == ']' || text[i] == '}') --depth;
    if ((text[i] == '[' || text[i] == '{') && ++depth > limits::json_depth)
      reject("{} is nested too deeply", where);
  }
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    reject("{} is not JSON, or is cut short: {}", where, reason.substr(reason.find(']') + 2, 200));
  }
}

}  // namespace infermeter
