// The API for generating images.
#include <fmt/core.h>

#include "base/text.hpp"
#include "formats/archive.hpp"
#include "load/apis/api.hpp"
#include "load/apis/base64.hpp"
#include "load/apis/image_header.hpp"
#include "load/apis/image_scanner.hpp"
#include "load/apis/reply_json.hpp"

namespace infermeter::load {
namespace {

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

MakeReader image_readers(const Json& body, const LoadPlan& plan) {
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
          .readers = image_readers};
}

}  // namespace infermeter::load
