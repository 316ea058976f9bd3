#include "formats/npy.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

[[noreturn]] void reject_header(const std::string& path) {
  reject("'{}' has a damaged .npy header", path);
}

/// Reads the entries of the header, which is the text of a Python dict.
std::map<std::string, std::string> parse_header(std::string_view text, const std::string& path) {
  text = trim(text);
  if (text.size() < 2 || text.front() != '{' || text.back() != '}') reject_header(path);
  std::map<std::string, std::string> entries;
  try {
    for (const std::string_view entry : split_list(text.substr(1, text.size() - 2))) {
      const auto colon = entry.find(':');
      if (colon == std::string_view::npos) continue;
      entries[std::string(unquote(trim(entry.substr(0, colon))))] =
          unquote(trim(entry.substr(colon + 1)));
    }
  } catch (const Error&) {
    reject_header(path);
  }
  if (entries["descr"].size() < 2 || entries["shape"].size() < 2) reject_header(path);
  return entries;
}

DType parse_type(const std::string& descriptor, const std::string& path) {
  static const std::map<std::string, DType> types{
      {"f8", DType::fp64},      {"f4", DType::fp32},       {"f2", DType::fp16},
      {"i8", DType::int64},     {"i4", DType::int32},      {"i2", DType::int16},
      {"i1", DType::int8},      {"u8", DType::uint64},     {"u4", DType::uint32},
      {"u2", DType::uint16},    {"u1", DType::uint8},      {"b1", DType::boolean},
      {"c8", DType::complex64}, {"c16", DType::complex128}};
  const auto found = types.find(descriptor.substr(1));
  if (found == types.end()) {
    reject("'{}' holds NumPy type {}; save an array of numbers or bools", path, descriptor);
  }
  return found->second;
}

Shape parse_sizes(std::string_view tuple, const std::string& path) {
  Shape shape;
  for (std::string part : split(tuple.substr(1, tuple.size() - 2), ',')) {
    if (part.empty()) continue;
    if (part.ends_with('L')) part.pop_back();  // Python 2 wrote its long integers so.
    const auto size = to_integer(part);
    if (!size || *size < 0 || shape.size() == limits::tensor_rank) reject_header(path);
    shape.push_back(*size);
  }
  // The file's length does not bound the other axes of an empty array.
  double extent = 1;
  for (const std::int64_t size : shape) extent *= std::max(static_cast<double>(size), 1.0);
  if (std::ranges::count(shape, 0) > 0 && extent > limits::typed_bytes) reject_header(path);
  return shape;
}

Bytes to_row_major(const Tensor& tensor) {
  const Shape& shape = tensor.info.shape;
  const auto size = static_cast<std::size_t>(bits_of(tensor.info.dtype) / 8);
  Bytes data(tensor.data.size());
  for (std::size_t from = 0, n = tensor.info.elements(); from < n; ++from) {
    std::size_t to = 0;
    std::size_t rest = from;
    for (const std::int64_t axis : shape) {
      const auto length = static_cast<std::size_t>(axis);
      to = (to * length) + (rest % length);
      rest /= length;
    }
    std::memcpy(&data[to * size], &tensor.data[from * size], size);
  }
  return data;
}

/// This is an array as a file holds it.
struct StoredArray {
  TensorInfo info;
  std::string_view data;
  bool big_endian = false;
  bool column_major = false;

  [[nodiscard]] Tensor read(std::int64_t first, std::int64_t count) const {
    TensorInfo part = info;
    if (!part.shape.empty()) part.shape[0] = count;
    Tensor tensor = Tensor::zeros(std::move(part));
    if (tensor.data.empty()) return tensor;
    // In column-major order the rows lie side by side, once for each of their elements.
    const std::size_t runs =
        column_major ? tensor.info.elements() / static_cast<std::size_t>(count) : 1;
    const std::size_t run_bytes = tensor.data.size() / runs;
    const std::size_t stride = static_cast<std::size_t>(info.bytes()) / runs;
    const std::size_t start =
        run_bytes / static_cast<std::size_t>(count) * static_cast<std::size_t>(first);
    for (std::size_t run = 0; run < runs; ++run)
      std::memcpy(&tensor.data[run * run_bytes], &data[(run * stride) + start], run_bytes);
    if (big_endian) {
      const auto size = static_cast<std::ptrdiff_t>(tensor.data.size() / tensor.scalars());
      for (auto at = tensor.data.begin(); at != tensor.data.end(); at += size)
        std::reverse(at, at + size);
    }
    if (column_major) tensor.data = to_row_major(tensor);
    return tensor;
  }
};

StoredArray find_array(std::string_view bytes, const std::string& path) {
  require_content(path, bytes);
  if (bytes.starts_with("PK")) {
    reject("'{}' is an archive (.npz or .pt); save each input with numpy.save", path);
  }
  if (!bytes.starts_with("\x93NUMPY"))
    reject("'{}' is not a .npy file; make one with numpy.save", path);
  if (bytes.size() < 12) reject("'{}' is cut short", path);
  if (bytes[6] < 1 || bytes[6] > 3) reject("'{}' has an unknown .npy version", path);
  const std::size_t length_size = bytes[6] == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, &bytes[8], length_size);
  bytes.remove_prefix(8 + length_size);
  if (length > limits::npy_header_bytes) reject_header(path);
  if (length > bytes.size()) reject("'{}' is cut short", path);
  auto header = parse_header(bytes.substr(0, length), path);
  bytes.remove_prefix(length);

  const TensorInfo info{path, parse_type(header["descr"], path),
                        parse_sizes(header["shape"], path)};
  if (info.bytes() > static_cast<double>(bytes.size())) {
    reject("'{}' is cut short: {} {} needs {}, and it has {}", path, format_shape(info.shape),
           name_of(info.dtype), format_bytes(info.bytes()),
           format_bytes(static_cast<double>(bytes.size())));
  }
  return {info, bytes, header["descr"].front() == '>', header["fortran_order"] == "True"};
}

}  // namespace

Tensor parse_npy(std::string_view bytes, const std::string& path) {
  const StoredArray array = find_array(bytes, path);
  return array.read(0, array.info.shape.empty() ? 1 : array.info.shape[0]);
}

Tensor read_npy(const std::string& path) {
  const InputSource source = open_npy(path);
  return source.read(0, source.rows());
}

InputSource open_npy(const std::string& path) {
  return blaming({.value = path}, [&] {
    const auto file = std::make_shared<MappedFile>(path, "input");
    const StoredArray array = find_array(file->bytes(), path);
    return InputSource{array.info, [file, array](std::int64_t first, std::int64_t count) {
                         Tensor rows = array.read(first, count);
                         file->drop_pages();
                         return rows;
                       }};
  });
}

}  // namespace infermeter
