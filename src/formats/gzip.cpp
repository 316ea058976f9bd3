#include "formats/text_file.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

#include "base/error.hpp"
#include "base/units.hpp"
#include "sys/files.hpp"

namespace infermeter {

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }

std::string unpack_gzip(std::string_view bytes, std::size_t limit, const std::string& path) {
  require_size(path, bytes, limit);
  z_stream stream{};
  constexpr int with_gzip_header = 16;
  if (inflateInit2(&stream, MAX_WBITS + with_gzip_header) != Z_OK)
    fail(Cause::memory, "there is too little memory to unpack '{}'", path);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, ::inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  std::string unpacked;
  std::array<char, 1U << 16U> block{};
  for (;;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int status = ::inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      reject("'{}' is a gzip file that is {}; copy or download it again", path,
             status == Z_BUF_ERROR ? "cut short" : "damaged");
    }
    const std::size_t size = block.size() - stream.avail_out;
    if (unpacked.size() + size > limit)
      reject("'{}' unpacks to more than {}; use a part of it", path,
             format_bytes(static_cast<double>(limit)));
    unpacked.append(block.data(), size);
    if (status != Z_STREAM_END) continue;
    // Zeros may pad the end, and anything else is the next of several files that were joined.
    if (bytes.find_first_not_of('\0', bytes.size() - stream.avail_in) == std::string_view::npos)
      return unpacked;
    ::inflateReset(&stream);
  }
}

}  // namespace infermeter
