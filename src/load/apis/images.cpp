// The API for generating images.
#include <charconv>

#include "base/text.hpp"
#include "formats/archive.hpp"
#include "formats/pictures.hpp"
#include "load/apis/api.hpp"
#include "load/apis/base64.hpp"
#include "load/apis/image_header.hpp"
#include "load/apis/reply_json.hpp"

namespace infermeter::load {
namespace {

/// This is enough to pass a full EXIF segment on the way to a JPEG's size.
constexpr std::size_t head_digits = 96U << 10U;
constexpr std::size_t tail_digits = 1024;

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

  void reset() {
    state_ = State::structure;
    skeleton_.clear();
    payloads_.clear();
  }

  void feed(std::string_view bytes) {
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

  /// Returns the reply with each image replaced by its index among the payloads.
  [[nodiscard]] const std::string& skeleton() const { return skeleton_; }
  [[nodiscard]] const std::vector<Payload>& payloads() const { return payloads_; }

 private:
  enum class State : std::uint8_t { structure, text, text_escape, payload, payload_escape };

  [[nodiscard]] bool follows_image_key() const {
    // Only the end is looked at, since this is asked for every string.
    const auto trim_end = [](std::string_view text) {
      return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    };
    const std::string_view before = trim_end(skeleton_);
    return before.ends_with(':') &&
           trim_end(before.substr(0, before.size() - 1)).ends_with("\"b64_json\"");
  }

  std::size_t scan_payload(std::string_view bytes) {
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

  void add_digits(std::string_view digits) {
    Payload& payload = payloads_.back();
    payload.foreign = payload.foreign || payload.padding > 0;
    payload.digits += digits.size();
    payload.head += digits.substr(0, keep_all_ ? digits.size() : head_digits - payload.head.size());
    payload.tail += digits.substr(digits.size() - std::min(digits.size(), tail_digits));
    payload.tail.erase(0, payload.tail.size() - std::min(payload.tail.size(), tail_digits));
  }

  void add_character(char character) {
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

  bool keep_all_;
  State state_ = State::structure;
  std::string skeleton_;
  std::string escape_;
  std::vector<Payload> payloads_;
};

class ImageReply final : public ReplyReader {
 public:
  explicit ImageReply(ImageExpectation expected)
      : expected_(std::move(expected)), scanner_(expected_.keep) {}

  void begin() override { scanner_.reset(); }
  void feed(std::string_view bytes, Seconds /*time*/, Reply& /*reply*/) override {
    scanner_.feed(bytes);
  }

  void finish(Reply& reply) override {
    const auto document = parse_or_fail(scanner_.skeleton(), reply);
    if (!document) return;
    const auto data = as<simdjson::dom::array>((*document)["data"]);
    const auto count = static_cast<std::int64_t>(data ? data->size() : 0);
    if (!data || count != expected_.count) {
      return reply.fail(cause::bad_reply,
                        fmt::format("the reply holds {} images, not {}", count, expected_.count));
    }
    for (const Element entry : *data) {
      if (const auto index = as<std::uint64_t>(entry["b64_json"]);
          index && *index < scanner_.payloads().size()) {
        check(scanner_.payloads()[*index], reply);
      } else if (as<std::string_view>(entry["url"]).value_or("").empty()) {
        reply.fail(cause::bad_reply, "an entry of the reply holds no image");
      } else if (!expected_.allow_links) {
        reply.fail(
            cause::bad_reply,
            "the reply holds a link, not the image; accept that with --set response_format=url");
      }
    }
    read_server_figures(*document, reply);
  }

 private:
  void check(const Payload& payload, Reply& reply) const {
    if (!payload.valid()) return reply.fail(cause::bad_reply, "an image is not valid base64");
    const std::string_view digits = payload.head;
    const auto header = read_image_header([&](std::size_t offset, std::size_t count) {
      const std::string bytes = decode_base64(
          digits.substr(std::min(offset / 3 * 4, digits.size()), (count / 3 * 4) + 8));
      return bytes.substr(std::min(offset % 3, bytes.size()), count);
    });
    if (!header) return reply.fail(cause::bad_reply, "an image is not a PNG, JPEG or WebP file");
    if (const Shape size{header->width, header->height};
        header->width > 0 && expected_.size && size != expected_.size) {
      reply.other_size = format_shape(size);
    }
    // Compressed data that agrees in length and at its end is the same image; a PNG even ends in a
    // checksum of its pixels.
    const std::size_t digest = std::hash<std::string>{}(payload.tail) + (31 * payload.digits) +
                               (1021 * static_cast<std::size_t>(reply.image_digest.value_or(0)));
    reply.image_digest = static_cast<std::int64_t>(digest >> 1U);
    if (expected_.keep) reply.images.push_back({header->extension, decode_base64(digits)});
  }

  ImageExpectation expected_;
  ImageScanner scanner_;
};

MakeReader image_readers(const Json& body, const LoadPlan& plan, std::int64_t /*batch*/) {
  ImageExpectation expected;
  expected.keep = !plan.image_folder.empty();
  expected.allow_links = body.value("response_format", Json()) != "b64_json";
  if (const Json count = body.value("n", Json()); count.is_number_integer()) expected.count = count;
  if (const Json size = body.value("size", Json()); size.is_string()) {
    const std::vector<std::string> parts = split(size.get<std::string>(), 'x');
    const auto width = to_integer(parts.front());
    const auto height = to_integer(parts.back());
    if (parts.size() == 2 && width && height) expected.size = Shape{*width, *height};
  }
  return [expected] { return read_images(expected); };
}

Answer read_pictures(std::string_view body, Reply& reply) {
  const auto document = parse_or_fail(body, reply);
  // The reader then takes any count, and decodes the images.
  ImageReply reader(
      {.count = document ? std::ssize(items_of((*document)["data"])) : 0, .keep = true});
  reader.feed(body, {}, reply);
  reader.finish(reply);
  Answer answer;
  for (const Image& image : reply.images) {
    std::optional<Tensor> picture = decode_picture(image.bytes);
    if (!picture) {
      reply.fail(cause::bad_reply,
                 "only sound PNG and JPEG images can be compared; try --set output_format=png");
      break;
    }
    if (!answer.tensors.empty())
      picture->info.name += fmt::format(" {}", answer.tensors.size() + 1);
    answer.tensors.push_back(std::move(*picture));
  }
  if (answer.tensors.empty()) reply.fail(cause::bad_reply, "the reply holds no image");
  return answer;
}

}  // namespace

std::unique_ptr<ReplyReader> read_images(const ImageExpectation& expected) {
  return std::make_unique<ImageReply>(expected);
}

ServerApi images_api() {
  return {.name = "images",
          .path = "/images/generations",
          .usual_body = R"({"prompt": "{prompt}", "size": "1024x1024", "num_inference_steps": 50,
                            "guidance_scale": 5.0, "seed": 43, "negative_prompt": " ",
                            "response_format": "b64_json", "n": 1})",
          .flags = {"--steps", "--width", "--height", "--guidance-scale", "--save-images"},
          .unofficial_fields = {"num_inference_steps", "guidance_scale", "seed", "negative_prompt"},
          .shares_tags = true,
          .readers = image_readers,
          .read_answer = read_pictures,
          .usual_rule = "psnr",
          .answer_fields = {{"response_format", R"("b64_json")"}}};
}

}  // namespace infermeter::load
