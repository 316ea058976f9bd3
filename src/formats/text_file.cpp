#include "formats/text_file.hpp"

#define ZLIB_CONST
#include <iconv.h>
#include <simdjson.h>
#include <uchardet.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

using Iconv = std::unique_ptr<void, int (*)(iconv_t)>;

/// Takes iconv's names and Python's, which differ mostly in their dashes. Returns null for others.
Iconv open_converter(const std::string& encoding) {
  std::string bare = lower(encoding);
  std::erase_if(bare, [](char c) { return c == '-' || c == '_' || c == ' '; });
  // iconv's own Shift JIS turns each backslash into a yen sign.
  static const std::map<std::string, std::string> aliases{
      {"utf8sig", "UTF-8"},      {"cp65001", "UTF-8"},
      {"u8", "UTF-8"},           {"latin", "LATIN1"},
      {"shiftjis", "CP932"},     {"sjis", "CP932"},
      {"macroman", "MACINTOSH"}, {"maclatin2", "MAC-CENTRALEUROPE"}};
  const auto alias = aliases.find(bare);
  for (const std::string& name :
       {alias != aliases.end() ? alias->second : encoding, replace_all(encoding, "_", "-"), bare}) {
    // An empty name would mean the locale's encoding.
    if (name.empty()) continue;
    iconv_t opened = ::iconv_open("UTF-8", name.c_str());
    if (std::bit_cast<std::intptr_t>(opened) != -1) return {opened, ::iconv_close};
  }
  return {nullptr, ::iconv_close};
}

bool is_utf8(std::string_view bytes) { return simdjson::validate_utf8(bytes.data(), bytes.size()); }

/// Gives nothing unless all of `bytes` is valid.
std::optional<std::string> convert(std::string_view bytes, const std::string& encoding) {
  const Iconv converter = open_converter(encoding);
  if (!converter) return std::nullopt;
  std::string text;
  std::array<char, 1U << 16U> block{};
  char* from = const_cast<char*>(bytes.data());  // iconv does not write to it.
  // The last call has no input, and gives up a letter that was waiting for an accent.
  std::size_t left = bytes.size();
  for (bool last = false; !last;) {
    last = left == 0;
    char* to = block.data();
    std::size_t room = block.size();
    if (::iconv(converter.get(), last ? nullptr : &from, &left, &to, &room) ==
            static_cast<std::size_t>(-1) &&
        errno != E2BIG)
      return std::nullopt;
    text.append(block.data(), to);
  }
  if (!is_utf8(text)) return std::nullopt;
  return text;
}

std::string detect_encoding(std::string_view bytes) {
  const std::unique_ptr<uchardet, void (*)(uchardet_t)> detector(::uchardet_new(),
                                                                 ::uchardet_delete);
  ::uchardet_handle_data(detector.get(), bytes.data(), bytes.size());
  ::uchardet_data_end(detector.get());
  return ::uchardet_get_charset(detector.get());
}

/// Western text in a one-byte code page can be valid GB18030 by accident: an accented letter and
/// the plain one after it then read as one rare character. Real Chinese is mostly pairs of high
/// bytes.
bool looks_chinese(std::string_view bytes) {
  int balance = 0;
  for (std::size_t i = 0; i + 1 < bytes.size(); ++i) {
    if (static_cast<unsigned char>(bytes[i]) < 0x80) continue;
    const auto second = static_cast<unsigned char>(bytes[++i]);
    balance += second >= 0x40 && second < 0x80 ? -1 : 1;
  }
  return balance > 0;
}

/// uchardet names the encoding, but for the two kinds of file that it cannot.
std::string guess_encoding(std::string_view bytes) {
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < bytes.size(); ++i) zeros.at(i % 2) += bytes[i] == 0 ? 1U : 0U;
  const std::size_t all_zeros = zeros[0] + zeros[1];
  if (10 * all_zeros < bytes.size() && is_utf8(bytes)) return "UTF-8";
  std::string name = detect_encoding(bytes);
  // It knows these by a byte-order mark or by their own common characters. EUC-JP is not among
  // them, because it gives that name to some lines of GB18030.
  static constexpr std::array sure{"UTF-16"sv, "UTF-32"sv, "SHIFT_JIS"sv, "UHC"sv, "BIG5"sv};
  if (std::ranges::count(sure, name) > 0) return name;
  // Without a mark, UTF-16 shows in the zero half of its ASCII characters.
  if (all_zeros > 0) return zeros[1] >= zeros[0] ? "UTF-16LE" : "UTF-16BE";
  // A line or two of Chinese is too little for it, and it then names a code page.
  return looks_chinese(bytes) && convert(bytes, "GB18030") ? "GB18030" : name;
}

std::string normalize_lines(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    // Files that were joined carry marks at the starts of later lines too.
    if ((result.empty() || result.back() == '\n') && text.substr(i).starts_with(byte_order_mark)) {
      i += byte_order_mark.size() - 1;
    } else if (text[i] != '\r') {
      result += text[i];
    } else if (!text.substr(i).starts_with("\r\n") && !text.substr(i).starts_with("\r\r\n")) {
      result += '\n';
    }
  }
  if (result.ends_with('\x1A')) result.pop_back();  // DOS ended its files with this.
  return result;
}

}  // namespace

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

DecodedText decode_text(std::string_view bytes, const std::string& encoding,
                        const std::string& path) {
  if (!encoding.empty() && !open_converter(encoding))
    reject_at({"--encoding"}, "--encoding: unknown encoding '{}'; `iconv -l` lists them", encoding);
  const std::string name = !encoding.empty() ? encoding
                           : bytes.empty()   ? "UTF-8"
                                             : guess_encoding(bytes);
  if (const auto text = convert(bytes, name); text && !contains(*text, "\0"sv))
    return {normalize_lines(*text), name};
  if (const auto zero = bytes.find('\0'); zero != std::string_view::npos && is_utf8(bytes)) {
    reject("'{}', line {}, holds a NUL byte, which is not text", path,
           std::ranges::count(bytes.substr(0, zero), '\n') + 1);
  }
  if (!encoding.empty())
    reject("'{}' is not valid {} text; name another --encoding", path, encoding);
  reject(
      "'{}' is not UTF-8, and its encoding is not recognised; save it as UTF-8 or, for prompts, "
      "name the encoding, as in --encoding windows-1252",
      path);
}

// A pipe can be read only once, while a suite reads its prompts to check them and again to send
// them.
FileOrPipe::FileOrPipe(const std::string& path, std::string_view what) {
  if (!is_pipe(path)) {
    bytes_ = file_.emplace(path, what).bytes();
    return;
  }
  static std::mutex mutex;
  static std::map<std::string, std::string> pipes;
  const std::scoped_lock lock(mutex);
  if (!pipes.contains(path)) pipes.emplace(path, read_pipe(path, limits::prompt_file_bytes));
  bytes_ = pipes.at(path);
}

void FileOrPipe::drop_pages() const {
  if (file_) file_->drop_pages();
}

TextFile::TextFile(std::string_view bytes, const std::string& encoding, const std::string& path)
    : decoded_{{}, "UTF-8"} {
  require_size(path, bytes, limits::prompt_file_bytes);
  if (is_gzip(bytes)) bytes = decoded_.text = unpack_gzip(bytes, limits::prompt_file_bytes, path);
  require_content(path, bytes);
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    reject("'{}' is a spreadsheet or a document; save it as CSV or plain text", path);
  // Text that decoding would leave as it is can be of any size without being copied.
  const auto holds = [&](std::string_view part) { return contains(bytes, part); };
  if (!encoding.empty() || !is_utf8(bytes) || bytes.starts_with(byte_order_mark) ||
      std::ranges::any_of(std::array{"\0"sv, "\r"sv, "\x1A"sv, "\n\xEF\xBB\xBF"sv}, holds)) {
    decoded_ = decode_text(bytes, encoding, path);
    bytes = decoded_.text;
  }
  text_ = without_code_fence(bytes);
}

std::string_view without_code_fence(std::string_view text) {
  const std::string_view inner = strip(text);
  const auto opening_end = inner.find('\n');
  if (!text.starts_with("```") || !inner.ends_with("\n```") ||
      inner.find("\n```") != inner.size() - 4)
    return text;
  return inner.substr(opening_end, inner.size() - 3 - opening_end);
}

std::string_view strip(std::string_view text) {
  static constexpr std::array blanks{" "sv,  "\t"sv,     "\n"sv,     "\r"sv,     "\f"sv,
                                     "\v"sv, "\u00A0"sv, "\u2003"sv, "\u202F"sv, "\u3000"sv};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

}  // namespace infermeter
