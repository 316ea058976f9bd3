#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "formats/archive.hpp"

namespace infermeter {

// These turn structs with a list of fields into bytes and back, for messages that are too many for
// JSON. Both ends must be the same build.

template <class T>
void pack(const T& value, std::string& bytes) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
  } else if constexpr (archive_detail::Record<T>) {
    visit_fields(value, [&](const char* /*name*/, const auto& field) { pack(field, bytes); });
  } else {
    pack(value.size(), bytes);
    for (const auto& item : value) pack(item, bytes);
  }
}

/// Takes the value from the front of `bytes`.
template <class T>
void unpack(std::string_view& bytes, T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    if (bytes.size() < sizeof(T)) fail(Cause::runtime, "a message from another rank is cut short");
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(T));
    bytes.remove_prefix(sizeof(T));
  } else if constexpr (archive_detail::Record<T>) {
    visit_fields(value, [&](const char* /*name*/, auto& field) { unpack(bytes, field); });
  } else {
    std::size_t size = 0;
    unpack(bytes, size);
    value.resize(std::min(size, bytes.size()));
    for (auto& item : value) unpack(bytes, item);
  }
}

}  // namespace infermeter
