#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

/// The credentials in a command line, so that they can be kept out of all that is saved or printed.
class Secrets {
 public:
  Secrets() = default;
  /// Finds the values of keys named like credentials (`init.token=...`), of headers, and passwords
  /// in URLs.
  explicit Secrets(std::span<const std::string> arguments);

  void add(std::string_view secret);
  [[nodiscard]] std::string scrub(std::string text) const;

 private:
  void scan_keys(std::string_view argument);
  /// In values that are JSON objects or Python dicts.
  void scan_members(std::string_view argument);
  void scan_header(std::string_view header);
  void scan_urls(std::string_view argument);

  std::vector<std::string> values_;  // longest first, so that one never splits another
};

}  // namespace infermeter
