#include "model/layers.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace infermeter {

std::string name_of_sources(const std::vector<std::string>& sources) {
  constexpr std::size_t most_named = 4;
  std::vector<std::string> parts;
  std::string_view parent;
  for (const std::string& source : sources) {
    if (parts.size() == most_named) {
      parts.push_back(fmt::format("{} more", sources.size() - most_named));
      break;
    }
    // A sibling of the layer before it goes by its last part: "layer1.0.conv1 + .bn1".
    const std::string_view own = std::string_view(source).substr(0, source.rfind('.') + 1);
    parts.push_back(!own.empty() && own == parent ? source.substr(own.size() - 1) : source);
    parent = own;
  }
  return join(parts, " + ");
}

}  // namespace infermeter
