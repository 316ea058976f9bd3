#include "formats/archive.hpp"

#include "base/limits.hpp"

namespace infermeter {

std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string to_indented_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json parse_trusted_json(std::string_view text, bool throws) {
  return Json::parse(text, nullptr, throws);
}

bool is_valid_json(std::string_view text) { return Json::accept(text); }

Json parse_json(std::string_view text, const std::string& where) {
  // The depth is counted beforehand: the parser copes with any depth, but copying and printing a
  // value recurse.
  std::vector<std::size_t> members;  // Each object or array that is open has a count.
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (quoted && text[i] == '\\') ++i;
    if (quoted) continue;
    if (text[i] == '[' || text[i] == '{') {
      members.push_back(0);
      if (std::ssize(members) > limits::json_depth) reject("{} is nested too deeply", where);
    } else if ((text[i] == ']' || text[i] == '}') && !members.empty()) {
      members.pop_back();
    } else if (text[i] == ':' && !members.empty() && ++members.back() > limits::json_members) {
      reject("{} has an object of more than {} members", where, limits::json_members);
    }
  }
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    // The library goes on to quote what it last read, which may be a credential.
    std::string_view reason = error.what();
    reason = reason.substr(0, std::min(reason.find("; last read"), reason.find(" parsing '")));
    reject("{} is not JSON, or is cut short: {}", where, reason.substr(reason.find(']') + 2, 200));
  }
}

}  // namespace infermeter
