#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

inline constexpr int suite_version = 1;

/// Holds one key of a suite file, with its values as they would be typed on a command line.
struct SuiteField {
  enum class Form : std::uint8_t { text, boolean, integers };

  std::string key;  ///< Its underscores have become dashes.
  std::vector<std::string> values;
  Form form = Form::text;
  std::size_t line = 0;
};

struct SuiteTable {
  std::string command;
  std::vector<SuiteField> fields;
  std::size_t line = 0;
};

struct SuiteFile {
  std::vector<std::string> outputs;
  std::vector<SuiteField> defaults;
  std::vector<SuiteTable> entries;  ///< They are in the order of the file.
  std::string encoding;
};

/// Reads the TOML and its outline. Which keys a command takes is left to the caller.
[[nodiscard]] SuiteFile parse_suite(std::string_view bytes, const std::string& path);

}  // namespace infermeter
