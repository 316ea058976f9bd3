#pragma once

#include <map>
#include <string>
#include <string_view>

namespace infermeter::load {

/// Holds the images that go with prompts, each once, as the URLs that a chat message takes.
class PromptImages {
 public:
  /// Reads a PNG, JPEG or WebP file. The URL is escaped for JSON, and lives as long as this object.
  [[nodiscard]] std::string_view add_file(const std::string& path);
  /// Does the same for a URL, which the server must fetch unless it holds the data itself.
  [[nodiscard]] std::string_view add_url(const std::string& url);
  /// Returns what `--resume` knows the images by.
  [[nodiscard]] std::string digest() const;

 private:
  std::map<std::string, std::string> urls_;
  std::size_t bytes_ = 0;
};

}  // namespace infermeter::load
