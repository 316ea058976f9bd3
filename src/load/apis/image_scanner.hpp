#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace infermeter::load {

/// One `b64_json` value, of which only the ends are kept unless all is asked for.
struct Payload {
  std::string head;
  std::string tail;
  std::size_t digits = 0;
  std::size_t padding = 0;
  bool foreign = false;  ///< It holds a character that base64 does not have.

  [[nodiscard]] bool valid() const {
    return !foreign && digits % 4 != 1 &&
           (padding == 0 || (padding <= 2 && (digits + padding) % 4 == 0));
  }
};

/// Takes the images out of a JSON reply as it arrives, checking every character while it is still
/// in the cache. What remains is small, and can be parsed like any other reply.
class ImageScanner {
 public:
  explicit ImageScanner(bool keep_all) : keep_all_(keep_all) {}

  void reset();
  void feed(std::string_view bytes);

  /// Returns the reply with each image replaced by its index among the payloads.
  [[nodiscard]] const std::string& skeleton() const { return skeleton_; }
  [[nodiscard]] const std::vector<Payload>& payloads() const { return payloads_; }

 private:
  enum class State : std::uint8_t { structure, text, text_escape, payload, payload_escape };

  [[nodiscard]] bool follows_image_key() const;
  std::size_t scan_payload(std::string_view bytes);
  void add_digits(std::string_view digits);
  void add_character(char character);

  bool keep_all_;
  State state_ = State::structure;
  std::string skeleton_;
  std::string escape_;
  std::vector<Payload> payloads_;
};

}  // namespace infermeter::load
