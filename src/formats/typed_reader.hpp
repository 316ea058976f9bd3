#pragma once

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <exception>

#include "formats/archive.hpp"

// Fills plain structs from simdjson, by the lists of fields that archive.hpp uses. Results of
// hundreds of megabytes are read this way, and a fault is reported with its place.
namespace infermeter::typed_reader {

struct Fault : std::exception {
  explicit Fault(std::string what) : problem(std::move(what)) {}
  std::string place;  ///< It is a path such as ".cases[2].name".
  std::string problem;
};

/// These fields of `T` have no default, because one would pass for a measurement.
template <class T>
inline constexpr std::array<std::string_view, 0> required_fields{};

template <class T>
[[nodiscard]] T expect(simdjson::dom::element json, const char* what) {
  T value{};
  if (json.get(value) != simdjson::SUCCESS) throw Fault(fmt::format("should be {}", what));
  return value;
}

template <class T>
[[nodiscard]] T whole_number(simdjson::dom::element json) {
  if (T value{}; json.get(value) == simdjson::SUCCESS) return value;
  // Some tools write every number with a decimal point.
  const auto number = expect<double>(json, "a whole number");
  if (number != std::floor(number) || number > 0x1p53 ||
      number < (std::is_signed_v<T> ? -0x1p53 : 0))
    throw Fault("should be a whole number");
  return static_cast<T>(number);
}

template <class T>
void read(simdjson::dom::element json, T& value);

/// `key` is a field's name or an item's index.
template <class Key, class T>
void read_at(Key key, simdjson::dom::element json, T& value) {
  try {
    read(json, value);
  } catch (Fault& fault) {
    fault.place.insert(0, std::integral<Key> ? fmt::format("[{}]", key) : fmt::format(".{}", key));
    throw;
  }
}

template <class T>
void read_record(simdjson::dom::element json, T& value) {
  const auto object = expect<simdjson::dom::object>(json, "an object");
  visit_fields(value, [&](std::string_view name, auto& field) {
    simdjson::dom::element found;
    if (object[name].get(found) == simdjson::SUCCESS && !found.is_null()) {
      read_at(name, found, field);
    } else if (std::ranges::count(required_fields<T>, name) > 0) {
      throw Fault(fmt::format("has no '{}'", name));
    }
  });
}

[[nodiscard]] inline Value read_scalar_value(simdjson::dom::element json) {
  if (json.is_bool()) return expect<bool>(json, "true or false");
  if (json.is_int64()) return whole_number<std::int64_t>(json);
  if (json.is_number()) return expect<double>(json, "a number");
  return std::string(expect<std::string_view>(json, "text or a number"));
}

template <class T>
void read(simdjson::dom::element json, T& value) {
  using namespace archive_detail;
  if constexpr (std::same_as<T, Seconds>) {
    value = Seconds{expect<double>(json, "a number of seconds")};
  } else if constexpr (Record<T>) {
    read_record(json, value);
  } else if constexpr (is_a<T, std::optional>) {
    read(json, value.emplace());
  } else if constexpr (Pair<T>) {
    std::vector<typename T::value_type> items;
    read(json, items);
    if (items.size() != 2) throw Fault("should be two numbers");
    value = {items[0], items[1]};
  } else if constexpr (is_a<T, std::vector>) {
    const auto items = expect<simdjson::dom::array>(json, "a list");
    value.reserve(items.size());
    for (const simdjson::dom::element item : items) {
      const std::size_t index = value.size();
      read_at(index, item, value.emplace_back());
    }
  } else if constexpr (is_a<T, std::map>) {
    for (const auto member : expect<simdjson::dom::object>(json, "an object"))
      read_at(member.key, member.value, value[std::string(member.key)]);
  } else if constexpr (std::same_as<T, Value>) {
    value = read_scalar_value(json);
  } else if constexpr (is_a<T, OpenEnum>) {
    value = T::from_word(expect<std::string_view>(json, "text"));
  } else if constexpr (std::is_enum_v<T>) {
    const auto word = expect<std::string_view>(json, "text");
    try {
      from_document(Json(word), value);
    } catch (const Error&) {
      throw Fault(fmt::format("has the unknown value '{}'", word.substr(0, 60)));
    }
  } else if constexpr (std::same_as<T, std::string>) {
    value = expect<std::string_view>(json, "text");
  } else if constexpr (std::same_as<T, bool>) {
    value = expect<bool>(json, "true or false");
  } else if constexpr (std::integral<T>) {
    value = whole_number<T>(json);
  } else {
    value = expect<double>(json, "a number");
  }
}

}  // namespace infermeter::typed_reader
