#include "load/apis/base64.hpp"

#include <cstdint>

#include <openssl/evp.h>

namespace infermeter::load {
namespace {

/// Returns 1 for a character outside the alphabet. It has no branches, so that a loop vectorises.
inline std::uint8_t is_foreign(char character) {
  const auto c = static_cast<std::uint8_t>(character);
  const bool letter = static_cast<std::uint8_t>((c | 0x20U) - 'a') < 26;
  const bool digit_or_slash = static_cast<std::uint8_t>(c - '/') < 11;
  return static_cast<std::uint8_t>((letter | digit_or_slash | (c == '+')) ^ 1);
}

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

std::string encode_base64(std::string_view bytes) {
  std::string plain(bytes);
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(bytes_of(text), bytes_of(plain), static_cast<int>(plain.size()));
  return text;
}

std::string decode_base64(std::string_view digits) {
  std::string padded(digits);
  padded.resize((digits.size() + 3) / 4 * 4, 'A');
  std::string bytes(padded.size() / 4 * 3, '\0');
  EVP_DecodeBlock(bytes_of(bytes), bytes_of(padded), static_cast<int>(padded.size()));
  bytes.resize(digits.size() * 3 / 4);
  return bytes;
}

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
[[gnu::target_clones("avx2", "default")]]
#endif
static std::size_t count_clean_blocks(std::string_view text) {
  constexpr std::size_t block = 512;
  std::size_t at = 0;
  for (; at + block <= text.size(); at += block) {
    std::uint8_t foreign = 0;
    for (std::size_t i = 0; i < block; ++i) foreign |= is_foreign(text[at + i]);
    if (foreign != 0) break;
  }
  return at;
}

std::size_t count_base64_digits(std::string_view text) {
  // A short look comes first, since some encoders escape every slash.
  constexpr std::size_t glance = 128;
  std::size_t at = 0;
  for (; at < text.size() && is_foreign(text[at]) == 0; ++at) {
    if (at == glance) at += count_clean_blocks(text.substr(at + 1));
  }
  return at;
}

}  // namespace infermeter::load
