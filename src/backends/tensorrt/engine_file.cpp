#include "backends/tensorrt/engine_file.hpp"

#include "base/error.hpp"
#include "formats/archive.hpp"

namespace infermeter::trt {
namespace {

constexpr std::size_t word_size = 4;

/// An engine starts with "ptrt" up to TensorRT 8.5, "ftrt" from 8.6, and "vtrt" in TensorRT for
/// RTX.
bool starts_as_engine(std::string_view bytes) {
  return bytes.size() > word_size && bytes.substr(1, word_size - 1) == "trt";
}

std::size_t little_endian_word(std::string_view bytes) {
  std::size_t value = 0;
  for (std::size_t i = 0; i < word_size; ++i) {
    value |= std::size_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return value;
}

}  // namespace

std::string_view engine_within(std::string_view file, const std::string& path) {
  if (starts_as_engine(file)) return file;
  if (file.size() <= word_size || file[word_size] != '{') {
    reject("'{}' is not a TensorRT engine, or its start is corrupt{}", path,
           file.starts_with('\x08') ? "; if it is ONNX, name it .onnx" : "");
  }
  const std::size_t length = little_endian_word(file);
  const std::string_view rest = file.substr(word_size);
  if (length > rest.size()) {
    reject("'{}' is truncated or corrupt: its Ultralytics header claims {} bytes, and {} follow",
           path, length, rest.size());
  }
  if (!is_valid_json(rest.substr(0, length))) {
    reject("'{}' is corrupt: its Ultralytics header is not JSON", path);
  }
  if (!starts_as_engine(rest.substr(length))) {
    reject("'{}' is truncated or corrupt: no TensorRT engine follows its Ultralytics header", path);
  }
  return rest.substr(length);
}

}  // namespace infermeter::trt
