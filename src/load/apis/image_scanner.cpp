#include "load/apis/image_scanner.hpp"

#include <charconv>
#include <cstdint>

#include "load/apis/base64.hpp"

namespace infermeter::load {
namespace {

/// This is enough to pass a full EXIF segment on the way to a JPEG's size.
constexpr std::size_t head_digits = 96U << 10U;
constexpr std::size_t tail_digits = 1024;

}  // namespace

void ImageScanner::reset() {
  state_ = State::structure;
  skeleton_.clear();
  payloads_.clear();
}

bool ImageScanner::follows_image_key() const {
  // Only the end is looked at, since this is asked for every string.
  const auto trim_end = [](std::string_view text) {
    return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  };
  const std::string_view before = trim_end(skeleton_);
  return before.ends_with(':') &&
         trim_end(before.substr(0, before.size() - 1)).ends_with("\"b64_json\"");
}

void ImageScanner::feed(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size();) {
    if (state_ == State::payload || state_ == State::payload_escape) {
      at += scan_payload(bytes.substr(at));
      continue;
    }
    const char c = bytes[at++];
    if (state_ == State::structure && c == '"' && follows_image_key()) {
      skeleton_ += std::to_string(payloads_.size());
      payloads_.emplace_back();
      state_ = State::payload;
      continue;
    }
    skeleton_ += c;
    if (state_ == State::text_escape) {
      state_ = State::text;
    } else if (c == '"') {
      state_ = state_ == State::text ? State::structure : State::text;
    } else if (c == '\\' && state_ == State::text) {
      state_ = State::text_escape;
    }
  }
}

std::size_t ImageScanner::scan_payload(std::string_view bytes) {
  if (state_ == State::payload_escape) {
    escape_ += bytes[0];
    if (escape_[0] == 'u' && escape_.size() < 5) return 1;
    state_ = State::payload;
    std::uint8_t code = 0;
    const char* const end = escape_.data() + escape_.size();
    if (escape_[0] == 'u' && std::from_chars(&escape_[1], end, code, 16).ptr != end) code = 0;
    // Line breaks are how MIME wraps base64.
    if (escape_ != "n" && escape_ != "r")
      add_character(escape_ == "/" ? '/' : static_cast<char>(code));
    return 1;
  }
  if (const std::size_t run = count_base64_digits(bytes); run > 0) {
    add_digits(bytes.substr(0, run));
    return run;
  }
  if (bytes[0] == '"') {
    state_ = State::structure;
  } else if (bytes[0] == '\\') {
    state_ = State::payload_escape;
    escape_.clear();
  } else {
    add_character(bytes[0]);
  }
  return 1;
}

void ImageScanner::add_character(char character) {
  Payload& payload = payloads_.back();
  if (count_base64_digits({&character, 1}) == 1) {
    add_digits({&character, 1});
  } else if (character == '=') {
    ++payload.padding;
  } else if (character == ',' && payload.digits < 40 && payload.head.starts_with("data") &&
             payload.head.ends_with("base64")) {
    payload = {};  // that was the start of a data: URL
  } else {
    payload.foreign = true;
  }
}

void ImageScanner::add_digits(std::string_view digits) {
  Payload& payload = payloads_.back();
  payload.foreign = payload.foreign || payload.padding > 0;
  payload.digits += digits.size();
  payload.head += digits.substr(0, keep_all_ ? digits.size() : head_digits - payload.head.size());
  payload.tail += digits.substr(digits.size() - std::min(digits.size(), tail_digits));
  payload.tail.erase(0, payload.tail.size() - std::min(payload.tail.size(), tail_digits));
}

}  // namespace infermeter::load
