#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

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

/// Writes a result to the `--output` files.
class Saver {
 public:
  /// Refuses any output that cannot be written, before there is something to lose, and any whose
  /// format cannot hold what the subcommand `command` measures.
  explicit Saver(const std::vector<std::string>& outputs, std::string_view command = {});

  /// Refuses to go on if `input` is among the outputs.
  void protect(const std::string& input) const;

  /// Saves a partial result, but so seldom that saving takes a small share of the run.
  void save_if_due(const std::function<Result()>& so_far);
  /// Writes every file that it can, and returns the errors of the rest.
  [[nodiscard]] std::vector<std::string> save(const Result& result) const;
  [[nodiscard]] std::vector<Error> save(Sources sources) const;

 private:
  std::vector<Destination> destinations_;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace infermeter
