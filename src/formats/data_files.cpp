#include "formats/data_files.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"
#include "sys/interrupt.hpp"

namespace infermeter {
namespace {

bool is_named_as_image(std::string_view name) {
  static constexpr std::array endings{".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".bmp",
                                      ".gif", ".tif",  ".tiff", ".ppm", ".pgm",  ".heic"};
  return std::ranges::any_of(endings, [&](auto ending) { return has_extension(name, ending); });
}

/// File managers and archivers leave these behind.
bool is_clutter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "Thumbs.db" ||
         name == "desktop.ini";
}

Examples list_images(const std::filesystem::path& root) {
  namespace fs = std::filesystem;
  Examples images;
  std::size_t others = 0;
  std::string first_other;
  for (fs::recursive_directory_iterator at(root, fs::directory_options::follow_directory_symlink),
       end;
       at != end; ++at) {
    throw_if_interrupted();
    const std::string path = at->path();
    if (is_clutter(at->path().filename())) {
      at.disable_recursion_pending();
    } else if (at->is_directory()) {
      if (at.depth() == limits::image_folder_depth) {
        reject("'{}' is more than {} folders deep; does a link lead in a circle?", path,
               limits::image_folder_depth);
      }
    } else if (is_named_as_image(path)) {
      if (!at->is_regular_file()) reject("'{}' is a broken link, or not a regular file", path);
      const std::string folder = at->path().parent_path().filename();
      images.rows.push_back({path, {path}, at.depth() > 0 ? folder : ""});
    } else if (others++ == 0 || path < first_other) {
      first_other = path;
    }
    if (std::max(images.rows.size(), others) > limits::data_rows)
      reject("'{}' holds more than {} files", root.string(), limits::data_rows);
  }
  if (images.rows.empty())
    reject("'{}' holds no images, such as .jpg or .png files", root.string());
  if (others > 0) {
    images.notes.push_back(fmt::format("'{}'{}: left out, since it is not named as an image is",
                                       first_other,
                                       others > 1 ? fmt::format(" and {} more", others - 1) : ""));
  }
  std::ranges::sort(images.rows, {}, &Example::name);
  return images;
}

UserData read_data_by_kind(const DataRequest& request) {
  const std::string& path = request.path;
  if (std::filesystem::is_directory(path)) {
    if (!request.columns.empty() || !request.truth_column.empty()) {
      reject("'{}' is a folder, which has no columns; its images' labels are their folders' names",
             path);
    }
    return {DataKind::images, list_images(path)};
  }
  if (has_extension(path, ".npy")) reject("'{0}' holds one input; pass it as --input {0}", path);
  if (is_named_as_image(path)) reject("'{}' is one image; give --data a folder of them", path);
  if (!has_extension(path, ".npz")) return {DataKind::text, read_examples(request)};
  require_content(path, MappedFile(path, "the data").bytes());
  return {DataKind::arrays, {}};
}

}  // namespace

UserData read_data(const DataRequest& request) {
  return blaming({"--data"}, [&] {
    try {
      return read_data_by_kind(request);
    } catch (const std::filesystem::filesystem_error& error) {
      reject("cannot read '{}': {}", error.path1().empty() ? request.path : error.path1().string(),
             error.code().message());
    }
  });
}

}  // namespace infermeter
