#pragma once

#include <string>
#include <string_view>

#include "core/result.hpp"

namespace infermeter {

struct Format {
  std::string_view name;
  std::string_view extension;
  std::string (*render)(const Result&);
  bool appends = false;  ///< It is added to the file once, at the end of a run.
};

struct Destination {
  const Format* format;
  std::string path;
};

/// Reads `[FORMAT:]FILE`; without a format, the extension picks one.
[[nodiscard]] Destination parse_destination(const std::string& text);

}  // namespace infermeter
