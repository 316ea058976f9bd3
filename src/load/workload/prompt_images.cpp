#include "load/workload/prompt_images.hpp"

#include "base/error.hpp"
#include "base/limits.hpp"
#include "formats/conversations.hpp"
#include "load/apis/base64.hpp"
#include "load/apis/image_header.hpp"
#include "sys/files.hpp"

namespace infermeter::load {

std::string_view PromptImages::add_file(const std::string& path) {
  std::string& url = urls_[path];
  if (!url.empty()) return url;
  const MappedFile file(path, "the image");
  const std::string_view bytes = file.bytes();
  require_content(path, bytes);
  const auto header = read_image_header([&](std::size_t offset, std::size_t count) {
    return std::string(bytes.substr(std::min(offset, bytes.size()), count));
  });
  if (!header) reject("'{}' is not a PNG, JPEG or WebP image", path);
  bytes_ += bytes.size();
  if (bytes_ > limits::prompt_image_bytes) {
    reject("with '{}', the images are more than {}; use a part of them", path,
           format_bytes(limits::prompt_image_bytes));
  }
  const std::string_view extension = header->extension;
  url = fmt::format("data:image/{};base64,{}", extension == "jpg" ? "jpeg" : extension,
                    encode_base64(bytes));
  return url;
}

std::string_view PromptImages::add_url(const std::string& url) {
  return urls_.try_emplace(url, escape_prompt(url)).first->second;
}

std::string PromptImages::digest() const {
  std::string all;
  for (const auto& [name, url] : urls_) all += sha256(url);
  return all;
}

}  // namespace infermeter::load
