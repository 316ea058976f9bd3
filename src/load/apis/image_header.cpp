#include "load/apis/image_header.hpp"

#include <string_view>

namespace infermeter::load {
namespace {

std::int64_t big_endian(std::string_view bytes) {
  std::int64_t value = 0;
  for (const char byte : bytes) value = (value << 8) | static_cast<unsigned char>(byte);
  return value;
}

std::int64_t little_endian(std::string_view bytes) {
  return big_endian(std::string(bytes.rbegin(), bytes.rend()));
}

/// Walks the segments to the frame header (ITU T.81, annex B).
std::optional<ImageHeader> read_jpeg(const ReadBytes& read) {
  for (std::size_t at = 2;;) {
    const std::string bytes = read(at, 9);
    const std::string_view segment = bytes;
    if (segment.size() < 9) return at > 60'000 ? std::optional(ImageHeader{"jpg"}) : std::nullopt;
    const std::int64_t marker = big_endian(segment.substr(0, 2));
    if (marker < 0xFFC0) return std::nullopt;
    if (marker <= 0xFFCF && marker != 0xFFC4 && marker != 0xFFC8 && marker != 0xFFCC) {
      return ImageHeader{"jpg", big_endian(segment.substr(7, 2)), big_endian(segment.substr(5, 2))};
    }
    at += marker == 0xFFFF ? 1 : 2 + static_cast<std::size_t>(big_endian(segment.substr(2, 2)));
  }
}

/// Reads the lossy, lossless and extended forms (RFC 9649).
std::optional<ImageHeader> read_webp(std::string_view head) {
  const std::string_view form = head.substr(12, 4);
  if (form == "VP8L" && head.size() >= 25) {
    const std::int64_t bits = little_endian(head.substr(21, 4));
    return ImageHeader{"webp", (bits & 0x3FFF) + 1, ((bits >> 14) & 0x3FFF) + 1};
  }
  if (head.size() < 30) return std::nullopt;
  if (form == "VP8 ")
    return ImageHeader{"webp", little_endian(head.substr(26, 2)) & 0x3FFF,
                       little_endian(head.substr(28, 2)) & 0x3FFF};
  if (form == "VP8X")
    return ImageHeader{"webp", little_endian(head.substr(24, 3)) + 1,
                       little_endian(head.substr(27, 3)) + 1};
  return std::nullopt;
}

}  // namespace

std::optional<ImageHeader> read_image_header(const ReadBytes& read) {
  const std::string bytes = read(0, 30);
  const std::string_view head = bytes;
  if (head.size() < 24) return std::nullopt;
  if (head.starts_with("\x89PNG\r\n\x1A\n") && head.substr(12, 4) == "IHDR") {
    return ImageHeader{"png", big_endian(head.substr(16, 4)), big_endian(head.substr(20, 4))};
  }
  if (head.starts_with("\xFF\xD8\xFF")) return read_jpeg(read);
  if (head.starts_with("RIFF") && head.substr(8, 4) == "WEBP") return read_webp(head);
  return std::nullopt;
}

}  // namespace infermeter::load
