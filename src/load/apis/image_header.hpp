#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace infermeter::load {

struct ImageHeader {
  const char* extension;
  std::int64_t width = 0;  ///< It is zero if the size lies beyond what can be read.
  std::int64_t height = 0;
};

/// Gives up to `count` bytes from `offset`.
using ReadBytes = std::function<std::string(std::size_t offset, std::size_t count)>;

/// Recognises PNG, JPEG and WebP.
[[nodiscard]] std::optional<ImageHeader> read_image_header(const ReadBytes& read);

}  // namespace infermeter::load
