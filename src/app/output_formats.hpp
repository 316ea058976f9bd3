#pragma once

#include <string>
#include <string_view>

#include "report/sources.hpp"

namespace infermeter {

struct Format {
  std::string_view name;
  std::string_view extension;
  std::string (*write)(Sources);
  std::optional<CaseKind> kind;  ///< If this is set, the format holds no other kind of case.
  bool appends = false;          ///< The text is added to the file once, at the end of a run.

  /// Refuses results that this format cannot hold.
  [[nodiscard]] std::string render(Sources sources) const;
  /// Refuses a subcommand that is known never to measure this format's kind of case.
  void require_command(std::string_view command) const;
};

struct Destination {
  const Format* format;
  std::string path;
};

/// Reads `[FORMAT:]FILE`; without a format, the extension picks one.
[[nodiscard]] Destination parse_destination(const std::string& text);

}  // namespace infermeter
