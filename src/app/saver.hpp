#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "app/output_formats.hpp"

namespace infermeter {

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
