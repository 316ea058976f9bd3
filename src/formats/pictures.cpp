#include "formats/pictures.hpp"

#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_WRITE_NO_STDIO
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#endif
#include <algorithm>
#include <climits>
#include <memory>
#include <span>

#include <stb_image.h>
#include <stb_image_write.h>

#include "base/limits.hpp"

namespace infermeter {
namespace {

constexpr int colours = 3;

}  // namespace

std::optional<Tensor> decode_picture(std::string_view bytes) {
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const int size = static_cast<int>(std::min<std::size_t>(bytes.size(), INT_MAX));
  int width = 0;
  int height = 0;
  int channels = 0;
  if (stbi_info_from_memory(data, size, &width, &height, &channels) == 0 ||
      std::int64_t{width} * height > limits::picture_pixels)
    return std::nullopt;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(data, size, &width, &height, &channels, colours), stbi_image_free);
  if (!pixels) return std::nullopt;
  Tensor picture = Tensor::zeros({"image", DType::uint8, {1, height, width, colours}});
  std::ranges::copy(std::as_bytes(std::span(pixels.get(), picture.data.size())),
                    picture.data.begin());
  return picture;
}

std::string encode_thumbnail(const Tensor& picture, std::int64_t longest_side) {
  const std::int64_t height = picture.info.shape.at(1);
  const std::int64_t width = picture.info.shape.at(2);
  const std::int64_t step = (std::max(height, width) + longest_side - 1) / longest_side;
  std::vector<std::byte> pixels;
  for (std::int64_t y = 0; y < height; y += step) {
    for (std::int64_t x = 0; x < width; x += step) {
      const auto pixel = picture.data.begin() + (((y * width) + x) * colours);
      pixels.insert(pixels.end(), pixel, pixel + colours);
    }
  }
  std::string file;
  const auto append = [](void* to, void* part, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(part),
                                          static_cast<std::size_t>(size));
  };
  stbi_write_png_to_func(append, &file, static_cast<int>((width + step - 1) / step),
                         static_cast<int>((height + step - 1) / step), colours, pixels.data(), 0);
  return file;
}

}  // namespace infermeter
